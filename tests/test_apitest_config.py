import math

import pytest

from fastops.apitest import sources
from fastops.apitest.config import MAX_DEPTH, MAX_LENGTH, Config, ParseError, TensorSpec, parse

X = 'Tensor([3],"float32")'


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('Tensor([0, 7],"bfloat16")', TensorSpec((0, 7), "bfloat16")),
        ("Tensor([], 'bool')", TensorSpec((), "bool")),
        ("list[0,-2,]", [0, -2]),
        ("list[5]", [5]),
        ("list[]", []),
        ("list[list[ ],tuple(1,),]", [[], (1,)]),
        ("tuple()", ()),
        ("[1, (2, 3)]", [1, (2, 3)]),
        ("Dtype(int32)", "int32"),
        ("Dtype(paddle.int32)", "int32"),
        ('Dtype("int64")', "int64"),
        ('"list[] # \\" list[]"', 'list[] # " list[]'),
        ('"\\d"', "\\d"),
        ("-1e-3", -0.001),
        ("-math.inf", -math.inf),
        ("nan", math.nan),
        ("complex(1.5,-2)", 1.5 - 2j),
        ("True", True),
        ("None", None),
    ],
)
def test_values(text, value):
    assert repr(parse(f"paddle.log({text}, )  # why").args) == repr((value,))


def test_methods_prefixes_and_interpolation():
    expected = Config("quantile", True, (TensorSpec((3,), "float32"), 0.5), {"method": "lower"})
    assert parse(f'paddle.Tensor.quantile({X}, 0.5, interpolation="lower", )') == expected
    assert parse(f'fastops.Tensor.quantile({X},.5,method="lower")') == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("paddle.log(", "never closed"),
        ("paddle.log", "one call"),
        (f"paddle.log({X}); paddle.log({X})", "syntax"),
        (f"torch.log({X})", "must call paddle.OP"),
        (f"paddle.log({X}).numpy()", "must call paddle.OP"),
        (f"paddle.conv2d({X})", "unknown op conv2d"),
        ("paddle.set_num_threads(1)", "unknown op"),
        (f"paddle.Tensor.tril_indices({X}, 3)", "not a method"),
        ("paddle.Tensor.log(2.0)", "must be a Tensor"),
        (f"paddle.median({X}, axes=0)", "axes"),
        (f"paddle.equal({X})", "'y'"),
        (f'paddle.quantile({X}, 1, method="lower", interpolation="lower")', "twice"),
        ('paddle.tril_indices(3, 3, device="cuda")', "--gpu_ids"),
        ("paddle.log(*[1])", "column 12"),
        ("paddle.log(**{})", "not part of"),
        ("paddle.log(9**9**9)", "column 12"),
        ("paddle.log(-True)", "column 12"),
        ('paddle.log(f"{1}")', "column 12"),
        ('paddle.log(Tensor([3],"object"))', "dtype 'object'"),
        ('paddle.log(Tensor([-1],"int8"))', "shape"),
        ('paddle.log(Tensor([True],"int8"))', "shape"),
        (f'paddle.log(Tensor({[1] * 33},"int8"))', "32 dimensions"),
        (f'paddle.log(Tensor([0, {2**63}],"int8"))', "even an empty one"),
        (f"paddle.log(0x{'f' * 4000})", "256 bits"),
        ("p\0a\0", "UTF-8"),
        ("\x1b[32mpaddle.log(1)\x1b[0m", "colour"),
        ("paddle.log('\udcff')", "surrogate"),
        (f"paddle.log({'list[' * 20}1{']' * 20})", "nested"),
        (f"paddle.log({'[' * 2000}{']' * 2000})", "nested"),
        (f"paddle.log({'-' * 4000}1)", "nested"),
        (f"paddle{'.a' * 2000}()", "nested|must call"),
    ],
    ids=lambda text: ascii(text[:40]),
)
def test_what_does_not_parse_names_the_cause(text, cause):
    with pytest.raises(ParseError, match=cause):
        parse(text)


def test_limits_are_exact():
    def nested(depth):
        return f"paddle.log({'[' * (depth - 1)}1{']' * (depth - 1)})"

    def long(length):
        return "paddle.log(1".ljust(length - 1) + ")"

    for make, limit in ((nested, MAX_DEPTH), (long, MAX_LENGTH)):
        assert parse(make(limit)).op == "log"
        with pytest.raises(ParseError, match=str(limit)):
            parse(make(limit + 1))


@pytest.mark.parametrize(
    "template",
    ["{}", "paddle.log({})", "paddle.log(Tensor([{}],'int8'))", "paddle.log(1, name={})"],
)
def test_code_is_never_run(template, tmp_path):
    with pytest.raises(ParseError):
        parse(template.format(f"open({str(tmp_path / 'made')!r}, 'w')"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(newline, tmp_path):
    path = tmp_path / "configs.txt"
    content = newline.join(["\ufeffone", "", "  # caf@", "\t two\x0cstill two ", "\ufeffthree"])
    path.write_bytes(content.encode().replace(b"@", b"\xe9"))
    found = [(line.number, line.text) for line in sources.lines_of_file(path)]
    assert found == [(1, "one"), (4, "two\x0cstill two"), (5, "three")]
