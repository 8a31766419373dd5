"""Our functions as the callbacks of other libraries."""

from functools import partial

import numpy as np
import pytest

import fastops


@pytest.fixture
def frames(rng):
    data = rng.standard_normal((15, 4, 5))
    data[rng.random(data.shape) < 0.05] = 50
    return data


@pytest.mark.parametrize("axis", [None, 0, -1, (1, 2)])
def test_sigma_clip(frames, axis):
    stats = pytest.importorskip("astropy.stats")
    units = pytest.importorskip("astropy.units")

    def spread(x, axis=None):
        return fastops.nanmad(x, axis, scale="normal")

    for x in (frames, np.ma.masked_less(frames, -1.5), frames * units.m):
        clip = partial(stats.sigma_clip, x, sigma=2, axis=axis, masked=False)
        for ours, theirs in (("std", "std"), (spread, "mad_std")):
            expected = clip(cenfunc=np.nanmedian, stdfunc=theirs)
            assert np.isfinite(expected).sum() < x.size
            np.testing.assert_array_equal(clip(cenfunc=fastops.nanmedian, stdfunc=ours), expected)


@pytest.mark.parametrize("missing", [np.nan, -1])
def test_simple_imputer(frames, rng, missing):
    impute = pytest.importorskip("sklearn.impute")
    table = frames.reshape(-1, 5)
    table[rng.random(table.shape) < 0.3] = missing
    ours = impute.SimpleImputer(missing_values=missing, strategy=fastops.nanmedian)
    theirs = impute.SimpleImputer(missing_values=missing, strategy="median")
    np.testing.assert_array_equal(ours.fit_transform(table), theirs.fit_transform(table))
