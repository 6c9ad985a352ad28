from leeboard.invariants.rule import Rule


class UnsupportedFoldingSetting(Rule):
    """A folding or specialisation file has a setting that Leeboard does not apply.

    It is a warning where the design then does less than was asked, or the setting is unknown. It
    is a note where the setting only tunes FINN's own implementation of a layer.
    """

    name = "unsupported-folding-setting"
    severity = "warning"
    bad = '{"MVAU_hls_0": {"PE": 4, "SIMD": 8, "runtime_writeable_weights": 1}}'
    good = '{"MVAU_hls_0": {"PE": 4, "SIMD": 8, "ram_style": "block"}}'
