import gzip
from datetime import UTC, datetime

import pyarrow as pa
import pytest

from fixtures import make_parquet, tuples
from tastegraph import UserError

CLEAN = "user,item,plays\n007,Björk,3\n7,NA,1\n"
ROWS = [("007", "Björk", 3), ("7", "NA", 1)]


def test_parts_as_people_save_them_read_as_the_clean_file(read_input):
    saved = {
        "plain.csv": CLEAN,
        "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        "old mac.csv": CLEAN.replace("\n", "\r"),
        "sheet.csv": "Plays, March;;;\n;;;\n User ;ITEM; Plays;\n007;Björk;3;\n7;NA;1,0;\n;;;\n",
        "date=1/quoted.csv.gz": gzip.compress('"plays","item_id","user_id"\n"3","Björk","007"\n1, "NA", 7'.encode()),
        "tabs[1].txt": CLEAN.replace(",", "\t"),
    }
    validated = read_input({f"plays/{name}": content for name, content in saved.items()} | {"plays/_SUCCESS": ""})
    assert not validated.reasons
    assert tuples(validated.valid_rows) == sorted(ROWS * len(saved))


def test_quotes_in_a_tsv_are_part_of_the_name(read_input):
    names = ['"Weird Al" Yankovic', "Royce da 5'9\"", '"Heroes"', '"open', "null", "1e5", "a\\"]
    text = "user\titem\n" + "".join(f"u\t{name}\n" for name in names) + 'u\t"12"" Single"\n'
    assert sorted(item for (item,) in tuples(read_input({"plays.tsv": text}).valid_rows, "item")) == sorted(
        [*names, '12" Single']
    )


def test_quotes_in_a_csv_swallow_no_row(read_input):
    text = (
        'user,item\n1,"Crosby, Stills"\n2,"say ""hi"""\n3,"two\r\nlines"\n4,"Weird Al" Y\n5,"open\n6,"a\\"\n7,5\'9"\n'
    )
    validated = read_input({"plays.csv": text})
    names = ["Crosby, Stills", 'say "hi"', "two\nlines", '"Weird Al" Y', "a\\", "5'9\""]
    assert [item for _, item in tuples(validated.valid_rows)] == names
    assert tuples(validated.rejected_rows, "text", "reason") == [('5,"open', "a quote is not closed")]


def test_each_bad_row_is_rejected_with_its_file_and_reason(read_input, tmp_path):
    bad = {
        "a,b,-1": "plays is negative",
        "a,b,": "plays is missing",
        "a,b,many": "plays is not a whole number",
        "a,b,1.5": "plays is not a whole number",
        "a,b,NaN": "plays is not a whole number",
        "a,b,5d": "plays is not a whole number",
        "a,b,1.000": "plays is not a whole number",
        'a,b,"1,000"': "plays is not a whole number",
        "a,b,1e30": "plays is not a whole number",
        " ,b,1": "user is missing",
        "a,b": "too few fields",
        "a,b,1,2": "too many fields",
        f"a,{'b' * 1001},1": "item is over 1000 bytes",
    }
    validated = read_input({"plays/a b+c.csv": "user,item,plays\na,b,9007199254740993\na,c,2.0\n" + "\n".join(bad)})
    assert dict(tuples(validated.rejected_rows, "text", "reason")) == bad
    assert set(tuples(validated.rejected_rows, "file")) == {(f"{tmp_path}/plays/a b+c.csv",)}
    assert tuples(validated.valid_rows, "plays") == [(2,), (9007199254740993,)]


def test_every_way_to_write_a_time_gives_the_same_instant(read_input):
    times = ["1700000000", "1700000000000", "1700000000000000", "1700000000000000000", "1700000000.0"]
    times += ["2023-11-14T22:13:20Z", "2023-11-15T03:43:20+05:30", "2023-11-14 22:13:20"]
    validated = read_input(
        {"plays.csv": "user,item,time\n" + "".join(f"u,i,{time}\n" for time in [*times, "03/04/2023", "22:13"])}
    )
    assert tuples(validated.valid_rows, "time") == [(datetime.fromtimestamp(1700000000, UTC),)] * len(times)
    assert validated.reasons == {"time has an ambiguous day and month": 1, "time is not a readable time": 1}


@pytest.mark.parametrize("kind", [pa.timestamp("ns"), pa.timestamp("ms", "Asia/Tokyo"), pa.timestamp("us")])
def test_parquet_keeps_integer_ids_and_instants(read_input, kind):
    time = pa.array([1700000000] * 3, pa.timestamp("s")).cast(kind)
    validated = read_input({"plays.parquet": make_parquet(user=[2**63 - 1, 1, None], item=[5.0, 0.5, 1.0], time=time)})
    assert tuples(validated.valid_rows, "user", "item", "time") == [
        (2**63 - 1, 5, datetime.fromtimestamp(1700000000, UTC))
    ]
    assert validated.reasons == {"user is missing": 1, "item is not a whole number": 1}


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_must_be_named(read_input, encoding):
    files = {"plays.csv": CLEAN.encode(encoding)}
    with pytest.raises(UserError, match=r"plays\.csv is not UTF-8.*input\.plays\.encoding"):
        read_input(files)
    assert tuples(read_input(files, encoding=encoding).valid_rows) == ROWS


def test_settings_name_other_files_and_columns(read_input):
    files = {"log.data": "uid,song,n\n007,Björk,3\n7,NA,1\n"}
    assert tuples(read_input(files, path="log.data", format="csv", user="uid", plays="n").valid_rows) == ROWS


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"plays.csv": ""}, r"plays\.csv is empty"),
        ({"plays.csv": "user,item\n"}, r"plays\.csv has a header and no rows"),
        (
            {"plays.csv": "uid,song,n\n1,2,3\n"},
            r"no user column \(found: uid, song, n\).*--set input\.plays\.user=HEADER",
        ),
        ({"plays.csv": "user,item,USER\n1,2,3\n"}, "two columns called user"),
        ({"plays.csv": "user,item\n" + "a,b\n" * 40_000 + "\udcff"}, r"plays\.csv is not UTF-8"),
        ({"plays.csv": CLEAN + "a,b,x\n"}, r"1 of the 3 rows in .*plays\.csv are bad.*'a,b,x'.*max_rejected"),
        ({"plays.csv": CLEAN, "plays.tsv": CLEAN}, r"both plays\.csv and plays\.tsv"),
        ({"plays/1.csv": CLEAN, "plays/2.csv": "user,item\na,b\n"}, r"2\.csv has other columns"),
        ({"plays.csv.gz": gzip.compress(CLEAN.encode())[:-12]}, r"plays\.csv\.gz is damaged"),
        ({"items.csv": "item\n1\n", "notes.txt": "hello"}, "has no plays or ratings"),
        ({"plays.xlsx": "PK"}, "format that is not read"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(read_input, files, message):
    files = {
        name: text.encode(errors="surrogateescape") if isinstance(text, str) else text for name, text in files.items()
    }
    with pytest.raises(UserError, match=message):
        read_input(files, max_rejected=0.05)


def test_one_bad_row_of_erasures_fails_the_run(read_input):
    with pytest.raises(UserError, match=r"erased\.csv are bad"):
        read_input({"plays.csv": CLEAN, "erased.csv": "user\n" + "a\n" * 99 + "b,c\n"}, "erased")
