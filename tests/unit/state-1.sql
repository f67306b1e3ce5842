-- The agent's state in version 1, which every later release must read. Never change it.
PRAGMA user_version=1;
PRAGMA application_id=1819213825;
CREATE TABLE rows (id INTEGER PRIMARY KEY, data BLOB, checksum INTEGER);
-- A source, with its first start.
INSERT INTO rows VALUES (1, X'0103617070909abcaecec0befb18', 6641732909199439664);
-- A stream that went on in an archive.
INSERT INTO rows VALUES (2, X'02036170700b39e471f38e5fac8bc9aed399795d340101010b2f7265616c2f612e6c6f670b2f6c696e6b2f612e6c6f67102f7265616c2f612e6c6f672e312e677aae2c969abcaecec0befb18979abcaecec0befb18949abcaecec0befb1863939abcaecec0befb18030000a01f84208180808080200a0ab5a7a4b7e8cfdffd7c0102801080086f84208008de0101b8170201a846bc05989abcaecec0befb180000', 172069858616738848);
-- An id that an inode has had.
INSERT INTO rows VALUES (3, X'03a3deb78b530d5237bfc381c70f1b458ed209959abcaecec0befb18', -6057557771713367123);
