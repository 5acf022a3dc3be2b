"""Messages that name the likely cause."""

import pytest

from fair_core import FairError, collect_notes
from fair_core.tables import read_table


@pytest.mark.parametrize(
    ("text", "wanted", "message"),
    [
        ("sex,race\nf,a\n", "sex,race", "repeat the option"),
        ("39,Private,13\n50,State,9\n", "income", "add a row of names"),
        ("a,b\n1,x,y\n2,x,z\n", "a", "row.names = FALSE"),
    ],
)
def test_a_refusal_names_the_likely_cause(tmp_path, text, wanted, message):
    (tmp_path / "data.csv").write_text(text)
    with pytest.raises(FairError, match=message):
        read_table(tmp_path / "data.csv", [wanted])


def test_the_note_on_a_separator_shows_the_number_that_was_read(tmp_path):
    (tmp_path / "data.csv").write_text('amount,rate\n"1,169",0.5\n250,1.25\n')
    with collect_notes() as notes:
        assert read_table(tmp_path / "data.csv").numbers("amount").tolist() == [1169, 250]
    assert "So 1,169 is 1169." in notes[0]
