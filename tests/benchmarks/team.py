"""Load test of a shared queue, with a server crash halfway through.

Usage: python -m tests.benchmarks.team [--clients N] [--decisions N] [--queue N] [--think SECONDS]

Each client is a process with the same SyncWorker and replica as the window. The exit status is 1 if
an application was assigned twice, a decision was lost, or the crash did not interrupt the run.
Requires fork().
"""

import argparse
import gc
import multiprocessing
import os
import random
import sys
import time
from collections import Counter
from tempfile import TemporaryDirectory
from threading import Event

import numpy as np
import pandas as pd

from tests.support.loaded_batches import make_loaded_batch
from tests.support.postgres import (
    SUPERUSER,
    get_password,
    run_temporary_postgres,
    use_memory_keyring,
)
from triage_app.core.review import ReviewService
from triage_app.core.scoring.batch_scoring import ScoredBatch, compute_ranks
from triage_app.core.team.batch_serialization import deserialize_batch, deserialize_probabilities
from triage_app.core.team.client import SharedBatch, TeamClient
from triage_app.core.team.keys import PublishedDecisionCache
from triage_app.core.team.leases import MAX_PREFETCH_COUNT, LeaseManager
from triage_app.core.team.publishing import publish_batch
from triage_app.core.team.sync_worker import SyncWorker
from triage_app.core.verdicts import Verdict

FORK_CONTEXT = multiprocessing.get_context("fork")
OUTAGE_SECONDS = 3
STALL_TIMEOUT_SECONDS = 120
STORED_DECISIONS_SQL = """
    SELECT position, reviewer FROM entries
    JOIN decisions ON decisions.id = decision JOIN queue USING (version)
"""
COUNTS_AROUND_RESTART_SQL = """
    SELECT count(*) FILTER (WHERE at < started), count(*) FILTER (WHERE at > started)
    FROM steps, extract(epoch FROM pg_postmaster_start_time()) started
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--decisions", type=int, default=20_000)
    parser.add_argument("--queue", type=int, default=500_000)
    parser.add_argument("--think", type=float, default=1, help="mean seconds per application")
    options = parser.parse_args()
    if options.decisions + (1 + MAX_PREFETCH_COUNT) * options.clients > options.queue:
        parser.error("the queue is too short for these decisions")
    use_memory_keyring()
    with TemporaryDirectory() as home, run_temporary_postgres(durable=True) as server:
        os.environ["TRIAGE_HOME"] = home
        database = server.create_database()
        logins = [f"r{index}" for index in range(options.clients)]
        published = publish_test_batch(server.get_url(database), logins, options.queue)
        remaining_count, start_barrier = (
            FORK_CONTEXT.Value("i", options.decisions),
            FORK_CONTEXT.Barrier(options.clients + 1),
        )
        result_queue = FORK_CONTEXT.Queue()
        gc.freeze()  # Otherwise garbage collection in each client copies the shared pages.
        shared_arguments = (published, options.think, remaining_count, start_barrier, result_queue)
        clients = [
            FORK_CONTEXT.Process(
                target=run_client, args=(server.get_url(database, login), login, *shared_arguments)
            )
            for login in logins
        ]
        for process in clients:
            process.daemon = True
            process.start()
        wait_until(lambda: start_barrier.n_waiting == options.clients, clients, remaining_count)
        start_barrier.wait()
        start_time = time.monotonic()
        wait_until(lambda: remaining_count.value <= options.decisions / 2, clients, remaining_count)
        with server.simulate_outage():
            time.sleep(OUTAGE_SECONDS)
        client_results = []
        for _ in clients:
            wait_until(lambda: not result_queue.empty(), clients, remaining_count)
            client_results.append(result_queue.get())
        seconds = time.monotonic() - start_time
        stored_decisions, [(count_before, count_after)] = (
            server.execute_sql(database, STORED_DECISIONS_SQL),
            server.execute_sql(database, COUNTS_AROUND_RESTART_SQL),
        )
    decision_count = sum(len(result["rows"]) for result in client_results)
    print(
        f"{options.clients} clients, thinking for {options.think:g} s on average, made "
        f"{decision_count:,} decisions in {seconds:,.0f} s on a queue of "
        f"{options.queue:,}. Load at the end: {os.getloadavg()[0]:.1f}.\n"
        f"The server crashed, and was down for {OUTAGE_SECONDS} s: {count_before:,} decisions were "
        f"made before it started again, and {count_after:,} after."
    )
    sys.exit(
        print_report(
            client_results, stored_decisions, interrupted=bool(count_before and count_after)
        )
    )


def wait_until(is_done, clients, remaining_count):
    last_count, last_progress_time = remaining_count.value, time.monotonic()
    while not is_done():
        time.sleep(0.05)
        if remaining_count.value != last_count:
            last_count, last_progress_time = remaining_count.value, time.monotonic()
        if (
            any(process.exitcode for process in clients)
            or time.monotonic() > last_progress_time + STALL_TIMEOUT_SECONDS
        ):
            sys.exit("A client failed, or the work is stuck.")


def publish_test_batch(url, logins, row_count):
    """Publish a batch and read it back. The forked clients share this copy, to save memory."""
    with TeamClient.join_team(url, get_password(SUPERUSER), initialize=True) as team:
        for login in logins:
            team.server.add_member(login, password=get_password(login))
        loaded_batch = make_loaded_batch(
            row_count, submitted=pd.date_range("2024-01-01", periods=row_count, freq="min")
        )
        start_time = time.monotonic()
        publication = publish_batch(team, loaded_batch, double_review_fraction=0)
        print(
            f"Scored and published {row_count:,} in {time.monotonic() - start_time:.0f} s.",
            flush=True,
        )
        loaded_batch, keys = deserialize_batch(team.blob_cache.read_blob(publication.batch_blob_id))
        probabilities = deserialize_probabilities(
            team.blob_cache.read_blob(publication.probabilities_blob_id)
        )
        scored = ScoredBatch(
            loaded_batch,
            team.load_model(publication.model_blob_id),
            probabilities,
            compute_ranks(probabilities),
        )
    return publication, scored, PublishedDecisionCache(loaded_batch, keys, publication.id)


def run_client(url, login, published, think_seconds, remaining_count, start_barrier, result_queue):
    publication, scored, decision_cache = published
    rng, synced = random.Random(login), Event()
    rows, wait_times, lease_times = [], [], []
    with TeamClient.join_team(url, get_password(login)) as team:
        review = ReviewService(
            team.store,
            scored.loaded_batch,
            probabilities=scored.probabilities,
            decision_cache=decision_cache,
        )
        acquire_leases = team.server.acquire_leases

        def acquire_leases_timed(batch_id, client_id, retained, requested_count, skipped):
            start_time = time.perf_counter()
            leases = acquire_leases(batch_id, client_id, retained, requested_count, skipped)
            if requested_count:
                lease_times.append(time.perf_counter() - start_time)
            return leases

        team.server.acquire_leases = acquire_leases_timed
        start_barrier.wait()
        time.sleep(rng.uniform(0, think_seconds))
        lease_manager = LeaseManager(SharedBatch(publication, scored, review))
        sync_worker = SyncWorker(team, lambda _: synced.set(), lease_manager)
        while try_decrement(remaining_count):
            start_time = time.perf_counter()
            while lease_manager.next_row is None:
                synced.wait()
                synced.clear()
            rows.append(lease_manager.advance_to_next_row())
            sync_worker.request_sync()
            wait_times.append(time.perf_counter() - start_time)
            time.sleep(think_seconds * rng.uniform(0.5, 1.5))
            review.record_decision(rows[-1], Verdict.APPROVED)
        while team.store.count_unsent_operations():
            synced.wait()
            synced.clear()
        sync_worker.stop()
        sync_worker.join_thread()
    result_queue.put(
        {"login": login, "rows": rows, "wait_times": wait_times, "lease_times": lease_times}
    )


def try_decrement(remaining_count):
    with remaining_count.get_lock():
        if not remaining_count.value:
            return False
        remaining_count.value -= 1
        return True


def print_report(client_results, stored_decisions, *, interrupted):
    submitted_decisions = Counter(
        (row, result["login"]) for result in client_results for row in result["rows"]
    )
    failure_counts = {
        "Handed out twice": submitted_decisions.total()
        - len({row for row, _ in submitted_decisions}),
        "Lost": (submitted_decisions - Counter(stored_decisions)).total(),
        "Delivered twice": (Counter(stored_decisions) - submitted_decisions).total(),
        "Restarts missing from the middle of the work": int(not interrupted),
    }
    for name, count in failure_counts.items():
        print(f"{name}: {count}")
    for name, key in (
        ("Next, from the server", "lease_times"),
        ("Next, with prefetching", "wait_times"),
    ):
        times = np.concatenate([result[key] for result in client_results]) * 1000
        median, percentile_95, maximum = np.percentile(times, [50, 95, 100])
        print(
            f"{name}: median {median:.1f} ms, 95th percentile {percentile_95:.1f}, "
            f"longest {maximum:,.0f}"
        )
    return int(any(failure_counts.values()))


if __name__ == "__main__":
    main()
