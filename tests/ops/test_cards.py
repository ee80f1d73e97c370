"""The check of TensorFlow's own ops. The CPU stands in for a card that works."""

import pytest
import tensorflow as tf

from jsenet.ops import cards, checking

hide_unless_working = cards.hide_unless_working.__wrapped__


@pytest.fixture
def visible(monkeypatch, tmp_path):
    """The list of the GPUs that TensorFlow claims to see. Its one card is not there."""
    devices = [tf.config.PhysicalDevice("/physical_device:GPU:99", "GPU")]

    def set_visible_devices(chosen, kind):
        devices[:] = chosen

    monkeypatch.setenv("JSENET_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: list(devices))
    monkeypatch.setattr(tf.config, "set_visible_devices", set_visible_devices)
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda card: {})
    return devices


def test_a_card_that_works_is_kept_and_checked_once(visible, monkeypatch, caplog):
    visible[:] = [tf.config.PhysicalDevice("/physical_device:CPU:0", "GPU")]
    assert not hide_unless_working()
    monkeypatch.delattr(checking, "run_check")
    assert not hide_unless_working()
    assert visible
    assert not caplog.text


def test_a_card_whose_ops_fail_is_hidden_and_not_remembered(visible, tmp_path, caplog):
    assert hide_unless_working()
    assert not visible
    assert "cannot compute on this GPU" in caplog.text
    assert "GPU:99" in caplog.text  # from TensorFlow's own error
    assert not list(tmp_path.rglob("*.json"))


def test_a_card_that_stalls_is_hidden_and_remembered(visible, monkeypatch, caplog):
    card = visible[0]
    monkeypatch.setattr(cards, "_CHECK_SECONDS", 0.01)
    assert hide_unless_working()
    monkeypatch.delattr(checking, "run_check")
    visible.append(card)
    assert hide_unless_working()
    assert caplog.text.count("did not end in 0.01 seconds; to check again, delete") == 2


def test_when_it_is_too_late_to_hide_a_card_the_log_says_how(visible, monkeypatch, caplog):
    def refuse(*_):
        raise RuntimeError("Visible devices cannot be modified after being initialized")

    monkeypatch.setattr(cards, "_CHECK_SECONDS", 0.01)
    monkeypatch.setattr(tf.config, "set_visible_devices", refuse)
    assert not hide_unless_working()
    assert "CUDA_VISIBLE_DEVICES=-1" in caplog.text
