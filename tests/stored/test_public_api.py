import re
from pathlib import Path

from tests.stored.public_api import facts
from tests.tiny import ROOT

LISTED = Path(__file__).with_name("public_api.txt").read_text("utf-8").splitlines()


def test_every_listed_name_argument_flag_and_key_is_still_there():
    """If one has gone or changed, the changelog needs a step. Then write the list again."""
    assert sorted(set(LISTED) - set(facts())) == []


def test_no_function_or_command_has_gained_a_required_argument():
    now = set(facts())
    added = {fact.partition(":")[0] for fact in now - set(LISTED) if "): " in fact}
    of_listed = {argument for argument in added if argument.partition("(")[0] in LISTED}
    assert [argument for argument in of_listed if f"{argument}: optional" not in now] == []
    commands = {" ".join(fact.split()[:2]) for fact in LISTED}
    required = [fact for fact in now - set(LISTED) if fact.endswith("(required)")]
    assert [fact for fact in required if " ".join(fact.split()[:2]) in commands] == []


def test_every_option_in_a_command_of_the_manual_exists():
    known = {fact.removesuffix(" (required)") for fact in facts()}
    text = "".join(
        page.read_text("utf-8") for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    )
    commands = re.findall(
        r"(?:^|`)ensmix ([a-z]+)([^`#\n]*)", text.replace("\\\n", ""), re.MULTILINE
    )
    used = {
        f"ensmix {command} {flag}"
        for command, rest in commands
        for flag in re.findall(r" (--[\w-]+)(?![\w.-])", rest)
    }
    assert len(used) > 20
    assert used - known == set()


def test_a_runs_results_and_history_are_plain(tiny_run):
    assert (type(tiny_run.results), type(tiny_run.history)) == (dict, list)
