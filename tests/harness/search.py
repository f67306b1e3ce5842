"""A small client for OpenSearch and Elasticsearch."""

import json
import urllib.error
import urllib.request

from .waiting import DEADLINE

direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def field(document, name, default=None):
    """Reads a dotted name, whether the document nests it or not."""
    if name in document:
        return document[name]
    for key, value in document.items():
        if isinstance(value, dict) and name.startswith(f"{key}."):
            found = field(value, name[len(key) + 1 :])
            if found is not None:
                return found
    return default


class Search:
    def __init__(self, url, headers=None):
        self.url = url
        self._headers = {"Content-Type": "application/json", **(headers or {})}

    def request(self, method, path, body=None, allow=()):
        """Returns the reply, and fails on an error status that is not in `allow`. A list goes as NDJSON."""
        if isinstance(body, list):
            data = "".join(json.dumps(line) + "\n" for line in body).encode()
        else:
            data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, self._headers, method=method)
        try:
            with direct.open(request, timeout=DEADLINE) as reply:
                return json.load(reply)
        except urllib.error.HTTPError as error:
            text = error.read().decode()
            if error.code not in allow:
                raise AssertionError(f"{method} {path} answered {error.code}: {text}") from None
            return json.loads(text)

    def refresh(self, index):
        """False while an index that is being created has shards that cannot be searched yet."""
        shards = self.request("POST", f"/{index}/_refresh?ignore_unavailable=true")["_shards"]
        return shards["failed"] == 0

    def count(self, index):
        """For waiting: it may be low for a moment while an index is being created."""
        self.refresh(index)
        return self.request("GET", f"/{index}/_count?ignore_unavailable=true", allow=[404, 503]).get(
            "count", 0
        )

    def hits(self, index, query=None, source=True):
        """Yields every hit, with _index, _id and _source."""
        self.request("GET", f"/_cluster/health/{index}?wait_for_no_initializing_shards=true", allow=[408])
        assert self.refresh(index), f"cannot refresh {index}"
        body = {"size": 10000, "sort": ["_doc"], "_source": source, "query": query or {"match_all": {}}}
        page = self.request("POST", f"/{index}/_search?scroll=5m&ignore_unavailable=true", body)
        try:
            while True:
                assert not page["_shards"]["failed"], page["_shards"]
                yield from page["hits"]["hits"]
                if len(page["hits"]["hits"]) < body["size"]:
                    return
                page = self.request(
                    "POST", "/_search/scroll", {"scroll": "5m", "scroll_id": page["_scroll_id"]}
                )
        finally:
            if "_scroll_id" in page:
                self.request("DELETE", "/_search/scroll", {"scroll_id": page["_scroll_id"]}, allow=[404])

    def rollover(self, stream):
        reply = self.request("POST", f"/{stream}/_rollover")
        assert reply["rolled_over"], reply

    def delete_hits(self, hits):
        actions = [{"delete": {"_index": hit["_index"], "_id": hit["_id"]}} for hit in hits]
        reply = self.request("POST", "/_bulk?refresh=true", actions)
        assert all(item["delete"]["result"] == "deleted" for item in reply["items"]), reply

    def delete_all(self, pattern):
        """Deletes the data streams, indices, templates and pipelines that match."""
        self.request("DELETE", f"/_data_stream/{pattern}", allow=[400, 404, 405])
        for index in self.request("GET", f"/_cat/indices/{pattern}?format=json&h=index&expand_wildcards=all"):
            self.request("DELETE", f"/{index['index']}", allow=[404])
        for kind in ("_index_template", "_component_template", "_ingest/pipeline"):
            self.request("DELETE", f"/{kind}/{pattern}", allow=[404])
