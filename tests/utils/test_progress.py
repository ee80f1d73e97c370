import sys

from tqdm import tqdm

from jsenet.utils.progress import delayed_progress, progress


def test_a_message_does_not_bring_out_a_delayed_bar(capsys):
    for make, shows in (delayed_progress, False), (progress, True):
        with make(None, "Working", total=2):
            tqdm.write("a warning", file=sys.stderr)
        assert ("Working" in capsys.readouterr().err) == shows
