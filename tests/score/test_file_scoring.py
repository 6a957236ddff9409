import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

from ensmix import InputError, score_file
from ensmix.cli import main
from ensmix.metrics import score
from ensmix.metrics.binned_errors import binned_errors
from ensmix.metrics.figures import figures
from tests.cli.test_cli import run_and_list_modules

CLEAN = "label,cat,dog\ncat,0.9,0.1\ndog,0.25,0.75\ndog,0.6,0.4\n"


def scored(text, encoding="utf-8", **options):
    Path("p.csv").write_bytes(text.encode(encoding))
    return score_file("p.csv", encoding=None if "8" in encoding else encoding, **options)


def test_a_csv_by_hand():
    figures = scored(CLEAN)["ensemble"]
    assert figures["accuracy"] == pytest.approx(2 / 3)
    assert figures["nll"] == pytest.approx(-np.log(0.9 * 0.75 * 0.4) / 3)
    assert figures["ece"] == pytest.approx((0.1 + 0.25 + 0.6) / 3)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        (CLEAN.replace("\n", "\r").rstrip(), "utf-16-le"),
        (CLEAN.partition("\n")[0].upper() + "\n" + CLEAN.partition("\n")[2], "utf-8"),
        ("Résultats;;\n\n" + CLEAN.replace(",", ";").replace(".", ",") + ";;\n", "cp1252"),
        (",cat,dog,Label\n0,0.9,0.1,0\n1,0.25,0.75,1\n2,0.6,0.4,1.0", "ascii"),
        ('id, label, cat, dog\n7, cat, 90%, 10%\n8,"dog",25 %,75 %\n9,dog,60%,4e1%', "ascii"),
        ("# label,0,1\n0.000000e+00,0.9,0.1\n1.000000e+00,0.25,0.75\n1,0.6,0.4", "ascii"),
    ],
)
def test_a_csv_as_people_save_it(text, encoding):
    assert scored(text, encoding) == scored(CLEAN)


def as_csv(headings, *columns):
    return "\n".join([headings, *(",".join(map(str, row)) for row in zip(*columns, strict=True))])


RANDOM = np.random.default_rng(0)
LOGITS = 2 * RANDOM.normal(size=(24, 3))
PROBS, LABELS, ROWS = softmax(LOGITS, axis=1), np.arange(24) % 3, np.arange(24)
NAMES, TOP = np.take(["ash", "elm", "oak"], LABELS), (PROBS.argmax(axis=1), PROBS.max(axis=1))


@pytest.mark.parametrize(
    ("headings", "columns", "options"),
    [
        (",Unnamed: 0,label,0,1,2", (ROWS, ROWS, LABELS, *LOGITS.T), {"logits": True}),
        ("fold,y_true,z0,z1,z2", (ROWS % 5, LABELS, *LOGITS.T), {"logits": True}),
        ("target,pred,confidence,p2,p0,p1", (LABELS, *TOP, *PROBS.T[[2, 0, 1]]), {}),
        ("label,class_1,class_2,class_3", (LABELS + 1, *PROBS.T), {}),
        ("Actual,P(oak),P(ash),P(elm)", (NAMES, *PROBS.T[[2, 0, 1]]), {}),
        ("name,label,ash,elm,oak,age,note", (NAMES, NAMES, *PROBS.T, ROWS / 7, [""] * 24), {}),
        ("label,l0,l1,l2,p0,p1,p2", (LABELS, *LOGITS.T, *PROBS.T), {}),
        ("label,l0,l1,l2,p0,p1,p2", (LABELS, *LOGITS.T, *PROBS.T), {"logits": True}),
        ("label,gold,true,loss", (LABELS, *PROBS.T), {}),
        ("label,0,1,2", (LABELS, *(100 * PROBS.T)), {}),
        ("label,ash,elm,oak", ([*NAMES, "Total"], *np.vstack([PROBS, PROBS.sum(0)]).T), {}),
        ("label,ash,elm,oak", ([*NAMES, ""], *np.vstack([PROBS, PROBS.sum(0)]).T), {}),
        (
            "tree,a_0,a_1,a_2,b_0,b_1,b_2",
            (LABELS, *PROBS.T[::-1], *PROBS.T),
            {"label_column": "tree", "class_columns": "b_*"},
        ),
        ("label,x,t,y,z", (LABELS, PROBS[:, 0], ROWS, *PROBS.T[1:]), {"class_columns": "x,y,z"}),
    ],
)
def test_the_classes_are_found_among_other_columns(headings, columns, options):
    figures = scored(as_csv(headings, *columns), **options)["ensemble"]
    assert figures["nll"] == pytest.approx(log_loss(LABELS, PROBS))


def test_headings_that_were_sorted_as_text_match_by_number(capsys):
    order = sorted(range(12), key=str)
    text = as_csv("label" + "".join(f",prob_{n}" for n in order), range(12), *np.eye(12)[order])
    assert scored(text)["ensemble"]["accuracy"] == 1
    assert "2 is prob_2" in capsys.readouterr().err


def test_whole_numbers_among_logits_are_in_doubt():
    with pytest.raises(InputError, match="whole numbers in batch"):
        scored(as_csv("label,batch,a,b,c", LABELS, ROWS // 8, *LOGITS.T), logits=True)


@pytest.mark.parametrize("labels", [NAMES, LABELS])
def test_a_column_that_is_never_negative_among_logits_is_in_doubt(labels):
    text = as_csv("label,seconds,ash,elm,oak", labels, ROWS / 7, *LOGITS.T)
    with pytest.raises(InputError, match="no negative number in seconds"):
        scored(text, logits=True)
    lacking = as_csv("label,ash,elm,oak", labels[LABELS % 2], *LOGITS.T)
    assert scored(lacking, logits=True) == score(LABELS % 2, logits=LOGITS)


@pytest.mark.parametrize(
    "headings", ["prediction_label,prediction_score", "Predicted Label,Confidence Score"]
)
def test_the_top_confidence_of_two_classes_is_not_that_of_yes(headings):
    figures = scored(f"target,{headings}\nNo,No,0.9\nYes,Yes,0.75\nYes,No,0.6")["ensemble"]
    assert figures == pytest.approx({key: scored(CLEAN)["ensemble"][key] for key in figures})


def test_rows_that_are_sorted_by_their_probability():
    rows = "\n1,1,0.9" * 1000 + "\n0,0,0.1" * 1000
    assert scored(f"y_true,y_pred,y_prob{rows}")["ensemble"]["ece"] == pytest.approx(0.1)


def test_naming_a_lone_column_settles_it():
    text = "label,p0" + "\n0,0.9\n1,0.2" * 6
    assert scored(text, class_columns="p0")["ensemble"]["accuracy"] == 0
    assert scored(text.replace("p0", "0"))["ensemble"]["accuracy"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "label,probability\n0,0.1\n1,0.75\n1,0.4",
        "y_true,y_pred,y_prob\n0,0,0.1\n1,1,0.75\n1,0,0.4",
        "label,score\nFalse,0.1\nTrue,0.75\nTrue,0.4",
        "label,p_dog\ncat,0.1\ndog,0.75\ndog,0.4",
    ],
)
def test_one_column_for_two_classes(text, capsys):
    assert scored(text)["ensemble"] == pytest.approx(scored(CLEAN)["ensemble"])
    assert "the probability of class" in capsys.readouterr().err


def test_the_top_class_alone_gives_the_figures_that_need_no_more(capsys):
    top = scored(as_csv("true_label,pred_label,confidence", LABELS, *TOP), report="top.html")
    whole = score(LABELS, probs=PROBS)["ensemble"]
    assert {"accuracy", "ece", "ece_high"} < top["ensemble"].keys() < whole.keys() - {"nll"}
    assert top["ensemble"] == pytest.approx({key: whole[key] for key in top["ensemble"]})
    assert "NLL, Brier score" in capsys.readouterr().err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_too_large_to_hold_gives_the_same_result(encoding):
    text = as_csv("file,label,oak,elm,ash", NAMES, NAMES, *PROBS.T[::-1])
    whole = scored(text, encoding)
    rows = text.splitlines()[1:] * 400
    long = ["Résultats", "", "file,label,oak,elm,ash", *(f"{'é' * 4000}{row}" for row in rows)]
    found = scored("\r\n".join(long), encoding)
    assert found["count"] == 400 * whole["count"]
    assert found["ensemble"]["nll"] == pytest.approx(whole["ensemble"]["nll"])
    with pytest.raises(InputError, match=f"'x', which is not a number, in row {found['count']}"):
        scored("\r\n".join([*long, "ash,ash,x,0,1"]), encoding)


def test_bins(capsys):
    Path("p.csv").write_text(CLEAN)
    for bins, ece in {1: 0.75 - 2 / 3, 4: (0.1 + 0.35) / 3}.items():
        assert main(["score", "p.csv", "--json", f"--bins={bins}"]) == 0
        assert json.loads(capsys.readouterr().out)["ensemble"]["ece"] == pytest.approx(ece)
    assert main(["score", "p.csv", "--bins=0"]) == 2


def test_an_npz_with_one_hot_labels_under_other_names():
    np.savez("p.npz", y_true=np.eye(3)[LABELS], y_prob=PROBS)
    assert score_file("p.npz") == score(LABELS, probs=PROBS)


def test_a_report_replaces_only_an_unedited_report():
    Path("index.html").write_text(page := "<!doctype html>\n<title>My site</title>")
    with pytest.raises(InputError, match="another `report`"):
        scored(CLEAN, report="index.html")
    assert Path("index.html").read_text() == page
    for _ in range(2):
        scored(CLEAN, report="ours.html")
    Path("ours.html").write_text(Path("ours.html").read_text() + "Checked.")
    with pytest.raises(InputError, match="another `report`"):
        scored(CLEAN, report="ours.html")


def test_lack_of_memory_is_one_line(monkeypatch):
    monkeypatch.setattr("ensmix.score.file.summarise", lambda *_: bytearray(2**60))
    with pytest.raises(InputError, match="memory ran out"):
        scored(CLEAN)


def test_labels_are_all_names_or_all_positions():
    rows = "{},1,0,0\n{},0,1,0\n{},0,0,1"
    for labels in ((1, 2, 10), (0, 1, 2)):
        assert scored("label,1,2,10\n" + rows.format(*labels))["ensemble"]["accuracy"] == 1
    with pytest.raises(InputError, match="every label"):
        scored("label,1,2,10\n" + rows.format(0, 1, 10))


def test_logits_are_declared_and_the_best_temperature_is_found():
    summary = scored("label,a,b\n" + "a,2,0\n" * 3 + "b,2,0", logits=True)
    assert summary["temperature"]["best"] == pytest.approx(1.8205, abs=1e-4)
    assert summary["temperature"]["ece"] == pytest.approx(0, abs=1e-6)
    gap = scored("label,a,b\nb,0.2,0.8", logits=True)["ensemble"]["confidence_gap"]
    assert 1 - gap == pytest.approx(0.6457, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "cat,0.9,0.4", "Row 3 of probs sums to 1.3"),
        (CLEAN + "cat,n/a,0.4", "'cat' of p.csv has 'n/a'"),
        (CLEAN + "cat,,0.4", "has '', which is not a number"),
        (CLEAN + "cats,0.6,0.4", "'cats', which heads no column .the nearest is 'cat'"),
        ("label,p\ncat,0.9\ndog,0.2", "a column for each"),
        ("label,confidence\n1,0.9\n0,0.8", "add a column pred_label"),
        ("label,p0" + "\n0,0.9\n1,0.2" * 6, "higher in the rows of class 0. If .*head it 0"),
        ("label,p_not_spam" + "\nham,0.9\nspam,0.2" * 6, "higher in the rows of class ham"),
        ("label,pred\n0,0\n1,1", "pred_label and confidence"),
        ("animal,a,b\na,1,0", "`label_column`"),
        ("label,y_true,a,b\na,b,1,0", "label or y_true. Choose with `label_column`"),
        ("label,a_0,a_1,b_0,b_1\n0,0.2,0.8,0.3,0.7", "`class_columns`"),
        ("label,pred,confidence\ncat,0,0.9\ndog,1,0.8", "in the same way"),
        ("label,pred,confidence\n0,0,91\n1,1,80", "its sign %"),
        ("", "no header"),
    ],
)
def test_a_faulty_csv(text, message):
    with pytest.raises(InputError, match=message):
        scored(text)


def test_an_npz_of_members_logits():
    random = np.random.default_rng(0)
    logits, labels = random.normal(size=(50, 3, 4)), np.arange(50) % 4
    np.savez("p.npz", logits=logits, labels=labels)
    expected = log_loss(labels, softmax(logits, axis=-1).mean(axis=1))
    assert score_file("p.npz")["ensemble"]["nll"] == pytest.approx(expected)
    np.savez("p.npz", logits=logits, probs=softmax(logits, axis=-1), labels=labels)
    with pytest.raises(InputError, match="`logits` chooses"):
        score_file("p.npz")


def test_a_runs_own_file_gives_its_results_without_jax(fitted):
    file = str(fitted.workdir / "predictions/test.npz")
    printed, _, modules = run_and_list_modules("score", file, "--json", "--report=report.html")
    assert json.loads(printed) == fitted.results["test"]
    assert "jax" not in modules
    assert "Can I trust it?" in Path("report.html").read_text()


def test_the_table_has_every_metric_with_its_interval(capsys):
    Path("p.csv").write_text(CLEAN)
    assert main(["score", "p.csv"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [" to " in line for line in lines[1:10]] == [True] * 9
    assert main(["score", "p.csv", "--report=p.csv"]) == 2


def test_files_past_the_limits_are_refused_unread(monkeypatch):
    with Path("p.csv").open("wb") as sparse:
        sparse.truncate(3 * 10**9)
    with pytest.raises(InputError, match="limit is 2 GB"):
        score_file("p.csv")
    np.savez_compressed("p.npz", probs=np.zeros((2, 30_000)), labels=[0, 1])
    with pytest.raises(InputError, match="30,000 classes"):
        score_file("p.npz")
    monkeypatch.setattr("ensmix.io.archives.MOST_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to"):
        score_file("p.npz")


def test_intervals_are_as_wide_as_the_spread_over_fresh_samples():
    def sample(seed):
        random = np.random.default_rng(seed)
        logits = 2 * random.normal(size=(1500, 3))
        labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
        return labels, softmax(3 * logits, axis=1)

    fresh = [figures(p, y) | binned_errors(p, y) for y, p in map(sample, range(1, 120))]
    labels, probs = sample(0)
    ours = score(labels, probs=probs)["ensemble"]
    for key in fresh[0]:
        spread = 2 * 1.96 * np.std([one[key] for one in fresh])
        assert 2 * (ours[f"{key}_high"] - ours[key]) == pytest.approx(spread, rel=0.3), key
        # Below a binned error, there is also room for its bias.
        assert 0.7 < (ours[f"{key}_high"] - ours[f"{key}_low"]) / spread < 2, key


RANKED, NOISE = -np.sort(-PROBS).T, RANDOM.uniform(size=24)


@pytest.mark.parametrize(
    ("headings", "columns", "message"),
    [
        ("label,pred,uncertainty", (ROWS % 2, ROWS % 2, NOISE), "another top class than pred"),
        ("label,pred,score", (ROWS % 2, ROWS % 2, NOISE), "cannot be the probability of its top"),
        ("label,margin", (ROWS % 2, NOISE), "says nothing of the labels"),
        ("label,top1,top2,top3", (LABELS, *RANKED), "top1 is the top rank's"),
        ("label,pred,a,b,c", (LABELS, TOP[0], *PROBS.T[::-1]), "another top class than pred"),
    ],
)
def test_a_reading_that_the_file_contradicts_is_refused(headings, columns, message):
    with pytest.raises(InputError, match=message):
        scored(as_csv(headings, *columns))


def test_ranks_beside_a_prediction_give_the_top_class_and_an_option_overrules_the_evidence():
    ranks = scored(as_csv("label,pred,top1,top2,top3", LABELS, TOP[0], *RANKED))
    assert ranks == scored(as_csv("label,pred,confidence", LABELS, *TOP))
    text = as_csv("label,pred,a,b,c", LABELS, LABELS, *PROBS.T)
    assert scored(text, class_columns="a,b,c") == score(LABELS, probs=PROBS)


@pytest.mark.parametrize("order", [(0, 2, 1), (1, 0, 2), (2, 1, 0)])
@pytest.mark.parametrize("members", [3, 20])
def test_the_axes_are_taken_in_the_one_order_that_agrees_with_the_labels(order, members):
    labels = np.arange(90) % 3
    logits = 2 * np.eye(3)[labels, None] + RANDOM.normal(size=(90, members, 3))
    for kind, values in {"logits": logits, "probs": softmax(logits, axis=-1)}.items():
        expected = score(labels, **{kind: values})["ensemble"]
        np.savez("p.npz", labels=labels, **{kind: values.transpose(order)})
        assert score_file("p.npz")["ensemble"] == pytest.approx(expected)
        assert score(labels, **{kind: values.transpose(order)})["ensemble"] == pytest.approx(
            expected
        )


def test_an_npzs_groups_may_be_text(capsys):
    np.savez("p.npz", labels=LABELS, probs=PROBS, groups=NAMES)
    assert main(["score", "p.npz", "--report=p.html"]) == 0
    assert (
        "ash, elm, oak" in capsys.readouterr().err,
        ">elm</td>" in Path("p.html").read_text(),
    ) == (True, True)


def many_predictions(shares):
    random = np.random.default_rng(0)
    probs = random.dirichlet(shares, 1500)
    return (random.uniform(size=(1500, 1)) > probs.cumsum(axis=1)).sum(axis=1), probs


@pytest.mark.parametrize("headings", ["label,0,1,2", "label,p0,p1,p2", "label,a,b,c"])
@pytest.mark.parametrize("direction", [1, -1])
def test_sorted_rows_are_ranks_under_any_heading_and_in_an_npz(headings, direction):
    labels, probs = many_predictions([0.3] * 3)
    ranks, top = np.sort(probs)[:, ::direction], probs.argmax(axis=1)
    with pytest.raises(InputError, match="sorted in every row"):
        scored(as_csv(headings, labels, *ranks.T))
    beside = scored(as_csv(f"{headings},pred", labels, *ranks.T, top))
    assert beside["ensemble"]["accuracy"] == pytest.approx(np.mean(top == labels))
    for more, fault in (({}, "is sorted"), ({"preds": top}, "not the top classes")):
        np.savez("p.npz", labels=labels, probs=ranks, **more)
        with pytest.raises(InputError, match=fault):
            score_file("p.npz")


def test_a_rare_class_that_is_never_predicted_is_no_rank():
    labels, probs = many_predictions([8, 1])
    labels, probs = labels[probs[:, 1] < 0.5], probs[probs[:, 1] < 0.5]
    np.savez("p.npz", labels=labels, probs=probs)
    for found in (scored(as_csv("label,p0,p1", labels, *probs.T)), score_file("p.npz")):
        assert found["ensemble"]["nll"] == pytest.approx(log_loss(labels, probs))


def test_labels_from_one_do_not_turn_the_members_into_classes():
    np.savez("p.npz", labels=LABELS + 1, logits=np.repeat(LOGITS[:, None], 5, axis=1))
    with pytest.raises(InputError, match="Number the classes from 0 to 2"):
        score_file("p.npz")


def test_a_hidden_label_is_no_class_and_a_report_names_no_patient():
    with pytest.raises(InputError, match="label is -1"):
        scored(as_csv("label,pred,confidence", np.where(ROWS < 4, -1, LABELS), *TOP))
    np.savez("p.npz", labels=LABELS, probs=PROBS, groups=[f"Zoë{n}".encode() for n in ROWS])
    score_file("p.npz", report="p.html")
    assert "Zoë" not in Path("p.html").read_text()
