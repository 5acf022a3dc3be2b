import html
import json
import shutil
import subprocess

import pandas as pd
import pytest
from compare.made import ODD_NAMES, oddly_named, results
from markdown_it import MarkdownIt
from matplotlib.text import Text
from PIL import Image

from fair_analysis import compare

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing from")


def test_each_extension_gives_its_format(fair, study, tmp_path):
    names = ["t.md", "t.csv", "t.json", "t.PNG", "t.pdf", "strength.svg"]
    rows = fair("compare", study, "--json", *(word for name in names for word in ("--out", name))).json
    assert json.loads((tmp_path / "t.json").read_text()) == rows
    assert pd.read_csv("t.csv")["fairness"].tolist() == pytest.approx([row["fairness"] for row in rows])
    assert f"{100 * rows[0]['dto']:.2f} |" in (tmp_path / "t.md").read_text()
    assert Image.open("t.PNG").width == 1800
    assert (pdf := (tmp_path / "t.pdf").read_bytes()).startswith(b"%PDF")
    assert b"/Type3" not in pdf
    assert "adv.strength" in (tmp_path / "strength.svg").read_text()


def test_the_plots_show_the_tables_figures(study):
    comparison = compare(study)
    drawn = {tuple(xy) for line in comparison.plot().axes[0].lines for xy in line.get_xydata()}
    settings = comparison.settings
    on_front = 100 * settings.loc[settings["front"], ["performance", "fairness"]].to_numpy()
    assert drawn >= {(100, 100), *map(tuple, on_front)}

    (panel,) = comparison.plot_strength().axes
    adv = settings[settings["method"] == "adv"]
    curves = [line.get_xydata().tolist() for line in panel.lines]
    for name in ("performance", "fairness"):
        assert [[strength, 100 * v] for strength, v in zip((0.1, 1, 5), adv[name], strict=True)] in curves


def test_twenty_five_methods_can_be_told_apart():
    rows = [(f"method{n}", "", 0, *[0.9 - n / 500, 0.8 + n % 7 / 100] * 2) for n in range(25)]
    figure = compare(results(*rows)).plot()
    figure.draw_without_rendering()
    (legend,) = figure.legends
    assert len({(line.get_color(), line.get_marker()) for line in legend.legend_handles[:25]}) == 25
    assert figure.bbox.contains(*legend.get_window_extent().max)
    names = [Text.get_window_extent(t) for t in figure.axes[1].texts if t.get_text().startswith("method")]
    assert len(names) >= 5
    assert all(box.count_overlaps(names) == 1 for box in names)


@pytest.mark.parametrize("figures", [(1, 1, 1, 1), (0.8, 0.9, 0.8, None), (0, -0.4, 0, -0.4)])
def test_a_lone_extreme_or_undefined_point_can_be_drawn(tmp_path, figures):
    compare(results(("standard", "", 0, *figures))).save(tmp_path / "plot.svg")
    assert "utopia" in (tmp_path / "plot.svg").read_text()


@pytest.mark.parametrize("width", [80, 100, 104, 160])
def test_no_terminal_breaks_a_number(capsys, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setenv("FORCE_COLOR", "1")
    setting = "discriminator.strength=0.123456 rounds=3"
    rows = [
        (m, s, seed, *[x + seed / 50] * 4)
        for m, s, x in (("standard", "", 0.9), ("bteo+adv", setting, 0.8))
        for seed in (0, 1)
    ]
    compare(results(*rows)).show()
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("bteo+adv", "discriminator.strength=0.123456", "81.00 ± 1.41"))
    assert ("[1]" in shown) == (width == 80)


def test_names_stay_text(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "250")
    comparison = compare(oddly_named())
    comparison.show()
    for name in ("t.md", "t.csv", "t.svg", "strength.svg"):
        comparison.save(tmp_path / name)
    shown = capsys.readouterr().out
    markdown = MarkdownIt("commonmark").enable("table").render((tmp_path / "t.md").read_text())
    notebook = comparison._repr_html_()
    assert "mathjax_ignore" in notebook
    legend = [
        text.get_text().replace("\n", "").replace(" ", "") for text in comparison.plot().legends[0].texts
    ]
    for name in ODD_NAMES:
        assert name in shown
        assert name.replace(" ", "") in legend
        for page in (markdown, notebook):
            assert f">{name}</td>" in html.unescape(page)
    for page in (markdown, notebook):
        assert not any(tag in page for tag in ("<b>", "<i>", "<em>", "<img src=x", "script>"))
    assert not pd.read_csv(tmp_path / "t.csv")["method"].str.startswith("=").any()


def test_the_latex_table_compiles_whatever_the_names(tmp_path):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex (with booktabs) or pdftotext is not installed")
    every = "".join(map(chr, [*range(1, 0x250), 0x3B1, 0x3BB, 0x2028]))
    compare(oddly_named(), min_fairness=0.7).save(tmp_path / "odd.tex")
    compare(results((every, "", 0, 1, 1, 1, 1), (every[::-1], "", 0, 0, 0, 0, 0)), min_fairness=1).save(
        tmp_path / "all.tex"
    )
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=30cm"
        r"\begin{document}\input{odd}\input{all}\end{document}"
    )
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-2000:]
    text = subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=tmp_path, text=True)
    for part in (r"\input{absent}", "100% #1 a&b", "</script><b>bold</b>", "[U+4E2D]", "84.00", "70%."):
        assert part in text
