import numpy as np
import pytest

from segpipe import SegpipeError
from segpipe.files.points import encode_ply, read_points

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
        ("some words\n", "no rows of two or more numbers"),
    ],
)
def test_a_fault_is_named_by_its_line_or_its_cure(tmp_path, text, words):
    (path := tmp_path / "points.csv").write_text(text)
    with pytest.raises(SegpipeError, match=words):
        read_points(path, XY)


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
