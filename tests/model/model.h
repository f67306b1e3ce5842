/* The model test: a seeded writer, rotator and broker around the agent's real tracker, on real files. */
#pragma once

#include "agent/track/tracker.h"
#include "common/clock.h"

/* world.c: chance, virtual time, and files whose times follow it. */
struct world {
    uint64_t seed;
    uint64_t random;
    int64_t now;
    bool has_birth_times;
    bool has_inotify;
    bool outlet_is_full;
    bool traces;
};

extern struct world world;

void world_reset(uint64_t seed);
unsigned below(unsigned limit);
bool one_in(unsigned odds);
void trace(const char *format, ...) PRINTF_LIKE(1, 2);
_Noreturn void give_up(const char *what);
#define require(condition, what) ((condition) ? (void)0 : give_up(what))
/* Each takes a millisecond of virtual time. */
void disk_create(const char *path);
void disk_append(const char *path, struct span bytes);
void disk_truncate(const char *path);
void disk_rename(const char *from, const char *to);
void disk_unlink(const char *path);
void disk_copy_time(const char *from, const char *to);
void disk_remove_tree(const char *path);

/* faulty_store.c: an SQLite file system that fails on cue and forgets what was not synced. */
void store_faults_install(void);
void store_faults_reset(void);
/* The Nth write or sync from now fails, and `lasting` more after it. */
void store_fail_after(unsigned operations, unsigned lasting);
/* Between these two nothing reaches the disk. With `power_was_lost`, unsynced writes are then undone. */
void store_freeze(void);
void store_thaw(const char *directory, bool power_was_lost);
extern unsigned long store_faults_fired;

/* oracle.c: every piece of a line carries a token, which must be indexed once. */
void oracle_reset(void);
/* Appends the text of a new token and returns its number. */
unsigned oracle_issue(struct buf *text);
/* A line that many files share. It counts as the token's. */
void oracle_add_banner(unsigned token);
void oracle_forbid(unsigned token);
/* Its last copy is gone. If the agent has it open, it is excused only should the agent die. */
void oracle_destroy(unsigned token, bool is_held_open);
/* Its event was unfinished when it was copied, and then finished in bytes that no file keeps. An agent that
 * sent the whole event and died cannot know that, and sends the part that the copy has. */
void oracle_tear(unsigned token);
/* A copy that ends before the read position, and is older than the stream's first block, could be an earlier
 * generation unless the agent saw it beside its original. It is then shipped whole. */
void oracle_allow_double(unsigned token);
void oracle_note_sent(const struct block *block);
bool oracle_was_sent(unsigned token);
void oracle_agent_died(void);
/* Indexes a block as the sink would: each document id once. */
void oracle_deliver(const struct block *block);
/* Returns false after saying what was lost or doubled. */
bool oracle_agrees(void);
extern unsigned long oracle_tokens_checked;

#define BANNER "# the same in every generation"

/* agent.c: the tracker, its config, and a broker that acknowledges when it likes. */
struct setup {
    const char *directory;
    const char *olddir; /* from the logs' folder */
    bool matches_rotated;
    bool multiline;
    bool container;
    bool filters;
    bool rate_limited;
    bool utf16;
};

enum ending { END_CLEANLY, END_KILLED, END_POWER_LOST };

void agent_configure(const struct setup *setup);
bool agent_is_running(void);
void agent_start(void);
void agent_end(enum ending ending);
void agent_reload(void);
void agent_lose_state(void);
void agent_step(void);
/* Lets virtual time pass, with the agent doing all that falls due. */
void agent_run_for(int64_t duration);
void broker_acknowledge_some(void);
void broker_set_down(bool is_down);
void agent_free(void);

/* logs.c: the writer and the rotator. `interlude` runs between their system calls. */
void logs_reset(const struct setup *setup, void (*interlude)(void));
void logs_append(void);
void logs_append_late(void);
void logs_rotate_by_rename(void);
void logs_rotate_by_copy(void);
void logs_compress(void);
void logs_truncate(void);
void logs_delete(void);
/* The agent has opened and measured every file as it is now. */
void logs_were_seen(void);
void logs_agent_died(void);
/* Whether the files alone still lead to the ids that their lines have had. */
bool logs_survive_state_loss(void);
void logs_free(void);
