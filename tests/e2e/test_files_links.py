"""Symbolic and hard links."""

import os

import pytest
from harness import append, numbered
from harness.files import (
    EVENTS_ONLY,
    QUICK_TIMERS,
    assert_shipped_once,
    configure_logrotate,
    file_ids,
    started,
    wait_deleted_closed,
    wait_rescans,
)

NOBODY = 65534
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's link")


def write_outside(pipe, name, lines):
    return pipe.write(pipe.home / "outside" / name, lines)


def point(link, target, owner=-1):
    """Replaces whatever is there, in one step."""
    new = link.parent.parent / "new-link"
    new.symlink_to(target)
    os.lchown(new, owner, -1)
    new.rename(link)


def test_a_link_is_followed_to_each_new_target_under_its_own_name(pipe):
    link = pipe.logs / "current.log"
    agent = started(pipe.agent(**EVENTS_ONLY))
    for day in ("monday", "tuesday", "monday"):
        point(link, write_outside(pipe, f"{day}/app.log", numbered(10, start=len(pipe.written))))
        pipe.wait_produced()
        write_outside(pipe, f"{day}/app.log", numbered(10, start=len(pipe.written)))
        pipe.wait_produced()
    assert_shipped_once(pipe, agent)
    assert {event.path for event in pipe.events()} == {str(link)}


def test_the_old_target_of_a_link_moved_while_stopped_is_read_to_its_end(pipe):
    link = pipe.logs / "current.log"
    point(link, write_outside(pipe, "monday/a.log", numbered(10, "monday")))
    agent = pipe.agent()
    agent.once()
    write_outside(pipe, "monday/a.log", numbered(10, "monday night"))
    point(link, write_outside(pipe, "tuesday.log", numbered(10, "tuesday")))
    assert_shipped_once(pipe, agent)


def test_a_link_made_before_its_target_is_followed(pipe):
    (pipe.logs / "a.log").symlink_to(pipe.home / "outside/later/a.log")
    agent = started(pipe.agent(**QUICK_TIMERS))
    write_outside(pipe, "later/a.log", numbered(10))
    assert_shipped_once(pipe, agent)


def test_a_file_with_many_names_is_shipped_once(pipe):
    path = pipe.write("x/a.log", numbered(10))
    (pipe.logs / "symbolic.log").symlink_to("x/a.log")
    (pipe.logs / "chain.log").symlink_to("symbolic.log")
    (pipe.logs / "alias").symlink_to("x")
    (pipe.logs / "x/up").symlink_to("..")
    (pipe.logs / "hard.log").hardlink_to(path)
    agent = started(pipe.agent(**QUICK_TIMERS))
    for name in ("x/a.log", "hard.log"):
        pipe.write(name, numbered(10, name))
        pipe.wait_produced()
    assert_shipped_once(pipe, agent)
    assert len(file_ids(pipe)) == 1


@pytest.mark.parametrize("removed", ["a.log", "b.log"])
def test_a_file_is_followed_under_the_hard_link_that_is_left(pipe, removed):
    path = pipe.write("a.log", numbered(10))
    (pipe.logs / "b.log").hardlink_to(path)
    agent = pipe.agent(rotate_wait="100ms", **EVENTS_ONLY).start()
    pipe.wait_produced()
    (pipe.logs / removed).unlink()
    wait_deleted_closed(agent)
    pipe.write(next(pipe.logs.iterdir()), numbered(10, "more"))
    assert_shipped_once(pipe, agent)


def test_writes_through_a_hard_link_outside_the_paths_arrive(pipe):
    (pipe.logs / "a.log").hardlink_to(write_outside(pipe, "a.log", numbered(10)))
    agent = pipe.agent(**EVENTS_ONLY).start()
    pipe.wait_produced()
    write_outside(pipe, "a.log", numbered(10, "more"))
    assert_shipped_once(pipe, agent)


def test_rotation_by_link_and_unlink_ships_each_line_once(pipe):
    path = pipe.write("a.log", numbered(10))
    agent = pipe.agent({"paths": [path]}).start()
    pipe.wait_produced()
    (pipe.logs / "a.log.0").hardlink_to(path)
    pipe.written += append(pipe.logs / "a.log.new", numbered(10, "new"))
    (pipe.logs / "a.log.new").rename(path)
    pipe.write("a.log.0", numbered(10, "late"))
    assert_shipped_once(pipe, agent)


def test_a_linked_directory_is_followed_to_its_new_target(pipe):
    point(pipe.logs / "current", write_outside(pipe, "v1/log/a.log", numbered(10, "v1")).parents[1])
    agent = pipe.agent({"paths": [pipe.logs / "current/log/*.log"]}, **QUICK_TIMERS).start()
    pipe.wait_produced()
    point(pipe.logs / "current", write_outside(pipe, "v2/log/a.log", numbered(10, "v2")).parents[1])
    write_outside(pipe, "v1/log/a.log", numbered(10, "late"))
    assert_shipped_once(pipe, agent)


@needs_root
@pytest.mark.parametrize("leads_to", ["file", "directory"])
def test_an_unprivileged_users_link_to_a_private_file_is_not_followed(pipe, leads_to):
    path = pipe.write("a.log", numbered(10))
    private = pipe.home / "outside/private.log"
    append(private, ["for root alone"])
    private.chmod(0o600)
    agent = pipe.agent(rescan_interval="20ms").start()
    pipe.wait_produced()
    point(path, private if leads_to == "file" else private.parent, NOBODY)
    agent.wait_for_log("unprivileged user")
    wait_rescans(pipe, agent, 5)
    assert agent.log.count("unprivileged user") == 1
    assert_shipped_once(pipe, agent)


@needs_root
def test_an_olddir_is_not_reached_through_an_unprivileged_users_link(pipe):
    config = configure_logrotate(pipe, pipe.logs / "*/*.log", "olddir ../attic")
    agent = pipe.agent({"paths": [pipe.logs / "*/*.log"]}, logrotate_config=config)
    agent.once()
    for name in ("inner/a.log", "attic/a.log.1"):
        append(pipe.home / "outside" / name, ["for root alone"])
        (pipe.home / "outside" / name).chmod(0o600)
    point(pipe.logs / "linked", pipe.home / "outside/inner", NOBODY)
    pipe.write("own/b.log", ["public"])
    assert_shipped_once(pipe, agent)


@needs_root
def test_links_of_root_and_links_to_a_users_own_files_are_followed(pipe):
    for owner in (0, NOBODY):
        target = write_outside(pipe, f"of-{owner}.log", numbered(10, f"of {owner}"))
        target.chmod(0o600)
        os.chown(target, owner, -1)
        point(pipe.logs / target.name, target, owner)
    assert_shipped_once(pipe, pipe.agent())
