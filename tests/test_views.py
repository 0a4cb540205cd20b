"""The pure parts behind the widgets: HTML, experiments and writing .env."""

import random
from html.parser import HTMLParser

import pytest

from mcp_helpers import Agent, CourseError, Run, chat_model, connect
from mcp_helpers.envfile import write_settings
from mcp_helpers.experiments import Case, Experiment, Variant
from mcp_helpers.record import Call, Iteration
from mcp_helpers.settings import read_env, workspace
from mcp_helpers.views.page import document
from mcp_helpers.views.timeline import lanes
from mcp_helpers.widgets import RunView

HOSTILE = '"><img src=x onerror=alert(1)><script>x</script> ![a](http://pictures.invalid/a) [b](javascript:alert(1))'


def made_run(text, iterations=1, status="answered"):
    run = Run(text[:200], text[:200], opening=[{"role": "user", "content": text[:200]}], tool_sets=[[]], status=status)
    for number in range(1, iterations + 1):
        call = Call("1", text[:200], {text[:200]: text[:200]}, text[:200], progress={"message": text[:200]})
        call.wire.append({"time": 0, "direction": "sent", "message": {"method": text[:200], "id": text[:200]}})
        call.finish({"content": [{"type": "text", "text": text}]})
        reply = {"role": "assistant", "content": text[:200], "reasoning_content": text[:200]}
        run.iterations.append(Iteration(number, seconds=1, reply=reply, finish_reason="stop", calls=[call]))
    return run


@pytest.mark.parametrize("draw", [Run._repr_html_, document])
def test_text_stays_text(draw):
    run = made_run(HOSTILE)
    run.error, run.warnings, run.practice = HOSTILE, [HOSTILE], [HOSTILE]
    tags, words, parser = [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda name, pairs: tags.append((name, dict(pairs))), words.append
    parser.feed(draw(run))
    assert HOSTILE in words
    assert not {"img", "script"} & {name for name, _ in tags}
    assert not any(key.startswith("on") for _, pairs in tags for key in pairs)
    assert [pairs["href"] for name, pairs in tags if name == "a"] == ["http://pictures.invalid/a"]


def test_a_view_stays_small_for_a_huge_result_and_grows_in_step_with_iterations():
    assert len(document(made_run("x" * 10_000_000))) < 200_000
    assert len(document(made_run("x", 600))) < 2.1 * len(document(made_run("x", 300)))


def test_a_finished_iteration_is_not_drawn_again():
    run = made_run("first", 2, status="running")
    view = RunView(run)
    drawn, changes = view.children[1], []
    drawn.observe(changes.append)
    run.iterations.append(Iteration(3))
    view.refresh()
    run.status = "stopped"
    view.refresh()
    assert changes == []
    whole = "".join(child.value for child in view.children)
    assert [whole.count(f"<b>Iteration {number}</b>") for number in (1, 2, 3)] == [1, 1, 1]


def test_only_spans_that_overlap_get_another_lane():
    a, b, c = (0, 2, "", ""), (1, 3, "", ""), (2, 4, "", "")
    assert lanes([c, b, a]) == [[a, c], [b]]


async def test_runs_of_an_experiment_share_no_files():
    (workspace() / "mine.txt").write_text("kept", encoding="utf-8")
    cases = [Case("List the workspace", says="mine.txt", check=lambda run: "new.txt" not in run.answer)]
    cases.append(Case('Write "hello" to new.txt', "write_file"))
    said = []
    async with connect("files") as servers:
        variants = [Variant("all"), Variant("reads", tools=["list_directory"])]
        experiment = await Experiment(Agent(chat_model(), servers), variants, cases, repeats=2).run(said.append)
    assert "8 runs" in said[0] and "no effect" in said[0]
    assert [trial.passed for trial in experiment.trials] == [True, True, True, False] * 2
    assert [path.name for path in workspace().iterdir()] == ["mine.txt"]


async def test_an_experiment_says_what_it_will_spend_and_refuses_a_mistake_first():
    async with connect("users") as servers:
        agent, paid = Agent(chat_model(), servers), chat_model("custom:paid", base_url="http://127.0.0.1:1/v1")
        variants = [Variant("free"), Variant("paid", model=paid)]
        assert "3 of them go to custom:paid" in Experiment(agent, variants, [Case("hi")]).plan()
        with pytest.raises(CourseError, match="query_user"):
            await Experiment(agent, variants, [Case("hi", ["query_users"])]).run()
        with pytest.raises(CourseError, match="2000 runs"):
            await Experiment(agent, variants, [Case("hi")], repeats=1000).run()


def test_writing_a_setting_leaves_the_other_lines_as_they_were(home):
    env = home / ".env"
    env.write_bytes("\ufeff# 注释\r\n\r\nexport A=old # mine\r\nB = 'two words'\r\nC=last".encode())
    write_settings({"A": "new", "D": "added", "E": ""})
    assert (
        env.read_bytes().decode()
        == "\ufeff# 注释\r\n\r\nexport A=new # mine\r\nB = 'two words'\r\nC=last\r\nD=added\r\n"
    )


def test_any_value_is_read_back_as_written(home):
    chance = random.Random(4)
    for _ in range(100):
        value = "k" + "".join(chance.choices("ab1 #'\"\\$={}北/:", k=chance.randrange(12))) + "z"
        assert read_env(write_settings({"A": value, "B": "b"})) == {"A": value, "B": "b"}
