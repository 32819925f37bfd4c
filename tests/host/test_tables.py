import numpy as np
import pandas as pd
import pytest

from segpipe import SegpipeError
from segpipe.files.disk import as_csv, columns_as_csv
from segpipe.files.points import as_points, encode_ply, read_points

XY = "x", "y"
VALUES = [[1.5, -2.0], [3.25, 4.0], [5.0, 6.5]]
FORMS = {
    "commas": "x,y\n1.5,-2\n3.25,4\n5,6.5\n",
    "no header": "1.5,-2\n3.25,4\n5,6.5",
    "decimal commas": "x;y\r\n1,5;-2\r\n3,25;4\r\n5;6,5\r\n",
    "decimal commas, no header": "1,5;-2,0\n3,25;4,0\n5,0;6,5\n",
    "tabs": "X\tY\n1,5\t-2\n3,25\t4\n5\t6,5\n",
    "spaces": "  1.5   -2\n 3.25 4 \n5 \t 6.5\n",
    "savetxt": "# y x\n-2 1.5e0\n4 3.25\n6.5 5\n",
    "title": "Survey of 2 May, 2024\n\nx,y\n,\n1.5,-2\n# checked\n3.25,4\n\n5,6.5\n,\n",
    "padded title": "Survey;;\nid;Y (m);X (m)\n7;-2;1.5\n9;4;3.25\n2;6.5;5\n",
    "pandas": ",u,v\n0,1.5,-2\n1,3.25,4\n2,5,6.5\n",
    "pandas, unnamed": ",0,1\n0,1.5,-2.0\n1,3.25,4.0\n2,5.0,6.5\n",
    "pandas, no index": "0,1\n1.5,-2.0\n3.25,4.0\n5.0,6.5\n",
    "totals": "id,x,y\n1,1.5,\u22122\n2,3.25,4\n3,5,6.5\nTotal,9.75,8.5\n",
    "R": '"u" "v"\n"a" 1.5 -2\n"b" 3.25 4\n"c" 5 6.5\n',
    "label": "east,north,label\n1.5,-2,1\n3.25,4,0\n5,6.5,1\n",
    "units": "x,y\nm,m\n1.5,-2\n3.25,4\n5,6.5\n",
    "count first": "3\n1.5 -2\n3.25 4\n5 6.5\n",
    "trailing commas": "x,y,\n1.5,-2,\n3.25,4,\n5,6.5,\n",
    "quoted": '"x","y","name"\n"1,5","-2","a, b"\n"3,25","4",c\n"5","6,5",\n',
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_people_save_it_gives_its_points(tmp_path, form, encoding):
    (path := tmp_path / "points.CSV").write_bytes(FORMS[form].encode(encoding))
    assert read_points(path, XY).values.tolist() == VALUES


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y\n1,2\n3,\n5,6\n", "csv:3: in column y, the value is missing"),
        ("x,y\n1,\n3,4\n5,6\n", "csv:2: in column y, the value is missing"),
        ("1,\n3,4\n5,6\n", "csv:1: in column 2, the value is missing"),
        ("x,y\n1,2\nn/a,n/a\n5,6\n7,8", "csv:3: in column x, 'n/a' is not a number"),
        ("x,y\nNaN,NaN\n1,2\n5,6\n7,8", "csv:2: in column x, 'NaN' is not a number"),
        ("x,y\n#DIV/0!,2\n3,4\n5,6", "csv:2: in column x, '#DIV/0!' is not"),
        ("1 2\n3\n5 6\n", "csv:2: this row has 1 values, not 2"),
        ("1,2,1\n3,4,0\n5,6,1\n", "task's `columns`"),
        ("y,z\n1,2\n3,4\n", "task's `columns`"),
        ("id,u\n1,2\n3,4\n", "task's `columns`"),
        ('x,y\n"1,907",12\n825,700\n', "csv:2: in column x, '1,907' may have decimals or thou"),
        ("x;y\n825;700\n1.907;12\n", "csv:3: in column x, '1.907' may have decimals or thou"),
        ("id,x,y\n#1,1,2\n#2,3,4\n#3,1,1\n4,5,6\n", "csv:2: many rows start with #"),
        ("x;y\n1.234;2,5\n3.456;4,5\n", "csv:2: in column x, '1.234' may have decimals or thou"),
        ("0,1\n0.5,1.25\n1.5,2.75\n", "csv:1: this row may be a header or a point"),
        ("some words\n", "no rows of two or more numbers"),
    ],
)
def test_a_fault_is_named_by_its_line_or_its_cure(tmp_path, text, words):
    (path := tmp_path / "points.csv").write_text(text)
    with pytest.raises(SegpipeError, match=words):
        read_points(path, XY)


@pytest.mark.parametrize(
    "text",
    [
        "x;y\n1.037,25;2.011\n12,5;3.000.000\n",
        'x,y\n"1,037.25","2,011"\n12.5,"3,000,000"\n',
        "x\ty\n1\xa0037,25\t2\xa0011\n12,5\t3\xa0000\xa0000\n",
        "x;y\n1'037.25;2'011\n12.5;3'000'000\n",
    ],
)
def test_thousands_are_read_where_their_column_settles_the_mark(tmp_path, text):
    (path := tmp_path / "points.csv").write_text(text, "utf-8")
    assert read_points(path, XY).values.tolist() == [[1037.25, 2011], [12.5, 3e6]]


@pytest.mark.parametrize(
    "text", ["0,1\n1.125,2\n", "0;1\n1,125;2\n", "0\t1.000\n1.125\t2.000\n0.5\t7.000"]
)
def test_three_decimals_are_no_thousands_and_a_first_point_is_no_header(tmp_path, text):
    (path := tmp_path / "points.csv").write_text(text)
    assert read_points(path, XY).values[:2].tolist() == [[0, 1], [1.125, 2]]


def test_named_columns_in_memory_follow_the_rules_of_a_table():
    frame = pd.DataFrame(VALUES, columns=["X", "y"]).assign(name="a")[["y", "name", "X"]]
    for data in frame.reset_index(), frame.to_dict("list"), frame.to_records():
        assert as_points(data, XY).values.tolist() == VALUES
    assert as_points(pd.DataFrame(VALUES), XY).values.tolist() == VALUES
    assert as_points(frame, XY, ("y", "x")).values[:, ::-1].tolist() == VALUES
    with pytest.raises(SegpipeError, match="unclear which"):
        as_points(frame.reset_index(), ("x", "y", "z"))
    with pytest.raises(SegpipeError, match="masked"):
        as_points(np.ma.masked_less(VALUES, 0), XY)
    with pytest.raises(SegpipeError, match="NaN"):
        as_points({"x": np.ma.masked_equal([1, -9], -9), "y": [1, 2]}, XY)
    with pytest.raises(SegpipeError, match="holds no numbers"):
        as_points(frame.assign(y=pd.date_range("2020", periods=3)), XY)
    with pytest.raises(SegpipeError, match="a row for each point"):
        as_points(np.transpose(VALUES), XY)


def test_columns_are_chosen_by_name_or_number(tmp_path):
    (path := tmp_path / "points.csv").write_text("a,b,c\n1,2,3\n4,5,6\n")
    assert read_points(path, XY, ("C", 1)).values.tolist() == [[3, 1], [6, 4]]


def test_clouds_are_read_from_ply_xyz_and_npy(tmp_path):
    points = np.random.default_rng(0).random((6, 3))
    (tmp_path / "a.ply").write_bytes(encode_ply(dict(zip("zyx", points.T[::-1], strict=True))))
    np.savetxt(tmp_path / "a.xyz", np.hstack([points, points]))
    np.save(tmp_path / "a.npy", points)
    for path in tmp_path.iterdir():
        assert np.array_equal(read_points(path, ("x", "y", "z")).values, points)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("names", [["Höhe", "Länge"], ["x (µm)", "y²"], ["É", "Ñ"]])
def test_a_short_table_keeps_its_letters_and_signs_in_each_encoding(tmp_path, names, encoding):
    minus = "-" if encoding == "cp1252" else "\u2212"
    text = f"{';'.join(names)}\n{minus}1;2\xa0011,5\n"
    (path := tmp_path / "points.csv").write_bytes(text.encode(encoding))
    points = read_points(path, XY)
    assert list(points.columns) == names and points.values.tolist() == [[-1, 2011.5]]


@pytest.mark.parametrize("form", [list, np.array, lambda cells: np.array(cells, object)])
def test_formulas_are_escaped_in_headings_and_in_any_column(form):
    cells = ["=1+1", "@sum", "-2.5", "plain"]
    expected = b"'=name\r\n'=1+1\r\n'@sum\r\n-2.5\r\nplain\r\n"
    assert columns_as_csv({"=name": form(cells)}) == expected
    assert as_csv({"=name": cell} for cell in form(cells)) == expected


def test_negative_numbers_are_not_escaped_and_keep_their_digits():
    values = [-1 / 3, -np.inf]
    for column in values, np.array(values), np.array(values, object):
        assert columns_as_csv({"x": column}) == b"x\r\n-0.3333333333333333\r\n-inf\r\n"
