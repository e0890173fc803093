from tests.server.serving import serve_command
from tests.support.graphs import agent, confirm
from tests.support.postgres import Postgres
from tests.support.temporal import WorkerProcess, temporal_server

GATE = agent(confirm, name="gate")


def test_with_temporal_the_workers_drive_and_the_server_does_not(tmp_path):
    with Postgres() as postgres, temporal_server() as temporal:
        db = postgres.new_database()
        options = ["--db", db, "--temporal", temporal, "--agent", "tests.server.test_workers:GATE"]
        with serve_command(*options) as (_, api):
            run_id, dropped = api.start("gate"), api.start("gate")
            api.act(dropped, "cancel").raise_for_status()
            assert api.run(run_id)["status"] == "queued"
            with WorkerProcess(temporal, db, tmp_path / "worker") as worker:
                worker.wait_until_ready()
                assert api.events(run_id)[-1]["data"] == {"status": "waiting"}
                assert api.get(f"/api/runs/{run_id}/position").json()["nodes"] == ["confirm0"]
                api.act(run_id, "answer", approve=True).raise_for_status()
                assert api.reaches(run_id)["output"] == {"said": [True]}
            assert [event["data"] for event in api.events(dropped)] == [{"status": "cancelled"}]
            assert 'doggedly_runs{status="succeeded"} 1.0' in api.get("/metrics").text
            assert api.get("/health").status_code == 200
