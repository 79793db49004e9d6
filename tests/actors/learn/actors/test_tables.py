"""A model remembers its table, and reads a table's rows as the lines that they stand for."""

import random

import pytest

SHOP = "bought,zip,hour,units\n1,10115,9,2\n-1,80331,17,1\n1,10115,10,3\n-1,80331,18,1\n"
CODED = ["--label=bought", "--categorical=zip"]


@pytest.fixture(params=[None, 3], ids=["alone", "3 ranks"])
def learn(request, troupe, tmp_path):
    """Trains `model` on a text or predicts it, as a file of that name."""

    def run(command, text, *flags, name="t.csv", **options):
        (tmp_path / name).write_text(text)
        own = ["-f", "model"] if command == "train" else ["-i", "model", "-p", "-"]
        return troupe(command, name, *own, *flags, "--quiet", ranks=request.param, **options)

    return run


def weights(learn, text, *flags, **options):
    lines = learn("train", text, *flags, "--invert_hash=-", **options).stdout.splitlines()
    return lines[lines.index(":0") + 1 :]


def names(learn, text, *flags):
    return {line.split("^")[0] for line in weights(learn, text, *flags) if "^" in line}


def test_predicting_needs_no_training_flags(learn, troupe):
    learn("train", SHOP, *CODED)
    expected = "0.292867\n-0.388315\n0.326694\n-0.393264\n"
    for flags in ([], CODED):
        result = learn("predict", SHOP, *flags)
        assert (result.stdout, result.stderr) == (expected, "")
    assert learn("predict", SHOP, name="export.txt").stdout == expected
    assert troupe("predict", "-i", "model", "-", "-p", "-", stdin=SHOP).stdout == expected
    line = "|zip zip=10115 |hour hour:9 |units units:2\n"
    assert learn("predict", line, name="t.vw").stdout == "0.292867\n"


def test_a_model_of_version_2_opens_whole(troupe, root):
    """It has named labels, and --text, --categorical, --weight, --tag and --ignore."""
    words = ["predict", "-", "-i", root / "tests/actors/learn/fixtures/version2.model", "-p", "-"]
    table = "id,Words,zip,hour\np,a prize,10115.0,1\nq,lunch,80331,2\n"
    assert troupe(*words, stdin=table).stdout == "0.698898 p\n-0.239648 q\n"
    assert troupe(*words, "--binary", stdin=table).stdout == "yes p\nno q\n"


def test_names_match_in_any_case_and_order_and_codes_in_any_spelling(learn):
    learn("train", SHOP, *CODED)
    result = learn("predict", "UNITS,Zip,hour\n2,10115.0,9\n1,80331.00,17\n")
    assert (result.stdout, result.stderr) == ("0.292867\n-0.388315\n", "")


def test_columns_that_are_missing_or_new_are_named(learn):
    learn("train", SHOP, *CODED)
    result = learn("predict", "zip,hour,units,row\n10115,9,2,1e9\n")
    assert result.stdout == "0.292867\n"
    assert "ignores the new column 'row'" in result.stderr
    assert "lacks the model's column 'hour'" in learn("predict", "zip,units\n10115,2\n").stderr
    assert "none of the model's columns" in learn("predict", "a,b\nx,y\n", status=2).stderr
    errors = learn("predict", SHOP, "--categorical=hour", status=2).stderr
    assert "--categorical 'hour' conflicts with the model" in errors


def test_a_table_without_a_header_may_lack_its_label(learn):
    learn("train", SHOP.partition("\n")[2], "--header=0", "--label=1", "--categorical=2")
    assert learn("predict", "10115,9,2\n").stdout == learn("predict", "1,10115,9,2\n").stdout


def test_training_goes_on_with_the_same_table(learn, tmp_path):
    learn("train", SHOP + SHOP.partition("\n")[2], *CODED)
    whole = (tmp_path / "model").read_bytes()
    learn("train", SHOP, *CODED)
    learn("train", SHOP.replace("zip", "ZIP"), "-i", "model")
    assert (tmp_path / "model").read_bytes() == whole


def test_ignore_and_keep_take_names_of_columns_or_letters(learn):
    assert names(learn, SHOP, *CODED, "--ignore=zu") == {"hour"}
    assert names(learn, SHOP, *CODED, "--keep=hour") == {"hour"}
    assert names(learn, SHOP, *CODED, "--keep=hour", "--keep=z") == {"hour", "zip"}
    assert names(learn, SHOP, *CODED, "--ignore=hour", "--ignore=z") == {"units"}
    assert "no column of features is 'huor'" in learn("train", SHOP, *CODED, "--ignore=huor").stderr
    assert names(learn, SHOP, *CODED, "--ignore=hour") == {"units", "zip"}
    expected = learn("predict", SHOP, "--ignore=hour").stdout.splitlines()[0]
    without = learn("predict", "zip,units\n10115,2\n")
    assert (without.stdout, without.stderr) == (expected + "\n", "")
    assert learn("predict", "|zip zip=10115 |units units:2\n", name="t.vw").stdout == without.stdout


def test_weights_tags_and_text_equal_their_lines(learn):
    table = 'id,y,w,words\n7,1,2.5,win  a prize\nb c,-1,1,"a ""b"" 12"\n'
    flags = ["--label=y", "--weight=w", "--tag=id", "--text=words"]
    lines = '1 2.5 |words win a prize\n-1 |words a "b" 12\n'
    assert weights(learn, lines, name="t.vw") == weights(learn, table, *flags)
    assert [line.partition(" ")[2] for line in learn("predict", table).stdout.splitlines()] == [
        "7",
        "b c",
    ]
    assert "t.csv:2:" in learn("train", table.replace("2.5", "-1"), *flags, status=2).stderr
    assert "no weight" in learn("train", table.replace("2.5", ""), *flags, status=2).stderr


def test_a_column_of_sentences_or_ids_gets_a_warning(learn):
    rows = "".join(f"{n % 2},word {n} of many,u{n},c{n % 5},{n}\n" for n in range(30))
    table = "y,words,user,colour,size\n" + rows
    assert "value of 'words', 'user' is new" in learn("train", table, "--label=y").stderr
    assert learn("train", table, "--label=y", "--text=words", "--ignore=user").stderr == ""


def test_text_among_numbers_gets_a_warning_wherever_it_is(learn):
    table = "y,size\n" + "1,12345678\n" * 60_000 + "2,#DIV/0!\n1,n/a\n"
    errors = learn("train", table, "--label=y").stderr
    assert "t.csv:60002: '#DIV/0!' is read as a category, though column 'size'" in errors
    assert errors.count("\n") == 1
    assert learn("train", table, "--label=y", "--ignore=s").stderr == ""


@pytest.mark.parametrize("other", ["zürich", "Zürich.", "Zu\u0308rich", "\uff3aürich"])
def test_two_spellings_of_a_category_get_a_warning(learn, other):
    table = "y,town,open\n1,Zürich,TRUE\n2,東京,true\n2,大阪,True\n"
    assert learn("train", table, "--label=y").stderr == ""
    for command in ("predict", "train"):
        errors = learn(command, f"{table}3,{other},TRUE\n", "--label=y").stderr
        assert "column 'town' has both" in errors


def test_a_category_with_a_separate_accent_gets_a_warning(learn):
    learn("train", "y,town\n1,Zürich\n", "--label=y")
    assert "as a separate character" in learn("predict", "town\nZu\u0308rich\n").stderr


def test_a_row_of_totals_gets_a_warning(learn):
    table = "month,ads,sales\nJan,1,10\nFeb,2,20\nTotal,3,30\n\n"
    assert "t.csv:4: this row seems to hold totals" in learn("train", table, "--label=sales").stderr


def test_two_named_labels_are_kept_and_predicted(learn):
    table = "spam,words\nyes,win a prize\nno,lunch today\nYes,a free prize\nno,notes from today\n"
    numbered = table.replace("yes,", "1,").replace("Yes,", "1,").replace("no,", "-1,")
    flags = ["--label=spam", "--text=words"]
    assert weights(learn, numbered, *flags) == weights(learn, table, *flags)
    assert learn("predict", table, "--binary").stdout.split() == ["yes", "no", "yes", "no"]
    assert "none of the model's" in learn("predict", table + "maybe,x\n", status=2).stderr
    assert "--oaa" in learn("train", table + "maybe,x\n", *flags, status=2).stderr
    assert "is not a number" in learn("train", numbered + "yes,x\n", *flags, status=2).stderr


def test_classes_that_first_appear_late_get_their_names(learn, tmp_path):
    chance = random.Random(1)
    kinds = ["pear", "apple", "fig"]
    rows = (
        f"{kind},{kind[0]}{chance.randrange(3)},{'x' * 60}\n" for kind in kinds for _ in range(9000)
    )
    table = "fruit,sign,padding\n" + "".join(rows)
    flags = ["--label=fruit", "--oaa=3", "--ignore=padding", "--noconstant"]
    learn("train", table, *flags, "--passes=2", "-c")
    assert learn("predict", "sign\nf1\np0\na2\n").stdout.split() == ["fig", "pear", "apple"]
    chances = learn("predict", "sign\nf1\n", "--probabilities").stdout.split()
    assert sorted(each.split(":")[0] for each in chances) == sorted(kinds)


def test_libsvm_has_comments_and_importances(learn):
    plain = weights(learn, "1 2.5 | 3 7:0.5\n-1 | 2\n", name="t.vw")
    assert weights(learn, "1:2.5 3:1 7:0.5 # a|b\n# c|d\n-1:1 2:1 #e|f\n", name="t.svm") == plain
    unlabelled = learn("predict", "3:1 7:0.5\n", name="t.svm").stdout
    assert unlabelled == learn("predict", "| 3 7:0.5\n", name="t.vw").stdout
    assert learn("predict", "1 #tag| 3\n", name="t.vw").stdout.endswith(" #tag\n")


@pytest.mark.parametrize("flags", [[], ["--shards=2"]])
def test_a_line_with_too_many_products_is_refused(learn, flags):
    line = "1 |a " + " ".join(f"f{n}" for n in range(100)) + "\n"
    result = learn(
        "train", "1 |a x\n" + line, "--interactions=aaaaaaaa", *flags, name="t", status=2
    )
    assert "t:2:1: with the interaction 'aaaaaaaa' the line has 3.26e+11 products" in result.stderr
    learn("train", line, "--interactions=aaaa", *flags, name="t")


def test_the_time_limit_ends_a_block_of_costly_lines(learn):
    line = "1 |a " + " ".join(f"f{n}" for n in range(60)) + "\n"
    flags = ["--interactions=aaaaa", "--time-limit=0.2"]
    errors = learn("train", line * 20_000, *flags, name="t", status=1, timeout=25).stderr
    assert errors.strip() == "troupe: the job stopped at its time limit, with no checkpoint"
