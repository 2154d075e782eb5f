"""Windows shells leave wildcards to the program."""

from pathlib import Path

from derain_cli.cli import expand_wildcards


def test_only_stars_and_question_marks_are_wild(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("[x]").mkdir()
    for name in ("b.jpg", "a1.jpg", "a[1].jpg", "[x]/c.jpg"):
        Path(name).touch()
    assert expand_wildcards(["*.jpg", "out"]) == ["a1.jpg", "a[1].jpg", "b.jpg", "out"]
    assert expand_wildcards([str(tmp_path / "[x]/?.jpg")]) == [str(tmp_path / "[x]/c.jpg")]
    literal = ["a[1].jpg", "*.png", "-", "$HOME", "~"]
    assert expand_wildcards(literal) == literal
