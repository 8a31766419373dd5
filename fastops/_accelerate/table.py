"""Every function that `accelerate` replaces, and the translation that takes its calls.

A translation names the parameters that it understands. A call that sets another one is passed on,
as is one for which the translation raises.
"""

_NUMPY = "median", "nanmedian", "quantile", "nanquantile", "percentile", "nanpercentile"

# For each library: the module of its translations, and for each path in it a function of that.
TABLE: dict[str, tuple[str, dict[str, str]]] = {
    "numpy": ("for_arrays", {name: f"numpy_{name}" for name in _NUMPY}),
    "bottleneck": (
        "for_arrays",
        {
            "median": "bottleneck_median",
            "nanmedian": "bottleneck_nanmedian",
            "move_median": "bottleneck_move_median",
        },
    ),
    "scipy.ndimage": ("for_arrays", {"median_filter": "scipy_median_filter"}),
    "astropy.stats": ("for_astropy", {"sigma_clipped_stats": "sigma_clipped_stats"}),
    "pandas": (
        "for_pandas",
        {
            "Series.median": "series_median",
            "Series.quantile": "series_quantile",
            "DataFrame.median": "frame_median",
            "DataFrame.quantile": "frame_quantile",
            "api.typing.DataFrameGroupBy.median": "groups_median",  # SeriesGroupBy shares these two
            "api.typing.DataFrameGroupBy.quantile": "groups_quantile",
            "api.typing.DataFrameGroupBy.transform": "groups_transform",
            "api.typing.SeriesGroupBy.transform": "groups_transform",
            "api.typing.Resampler.median": "groups_median",
            "api.typing.Resampler.quantile": "groups_quantile",
            "api.typing.Rolling.median": "windows_median",  # and those of a groupby
            "api.typing.Rolling.quantile": "windows_quantile",
            "api.typing.Expanding.median": "windows_median",
            "api.typing.Expanding.quantile": "windows_quantile",
        },
    ),
    "xarray": (
        "for_xarray",
        {
            "Variable.median": "median",
            "DataArray.median": "median",
            "Dataset.median": "median",
            "Variable.quantile": "quantile",  # which DataArray and Dataset call
            "core.groupby.DataArrayGroupBy.median": "groups_median",
            "core.groupby.DatasetGroupBy.median": "groups_median",
            "core.resample.DataArrayResample.median": "groups_median",
            "core.resample.DatasetResample.median": "groups_median",
            "core.groupby.DataArrayGroupBy.quantile": "groups_quantile",  # all four share it
            "computation.rolling.DataArrayRolling.median": "windows_median",  # and DatasetRolling
        },
    ),
}
