"""The functions that a query may call. Whatever is not here is refused."""

from sqlglot import exp


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# sqlglot sorts the functions that it knows into modules. These hold computations on their arguments.
_PURE_MODULES = _words("aggregate array json math string temporal")
_NOT_PURE = _words("AIAgg AISummarizeAgg Agg Apply GapFill Search Secret ToFile")
_ALSO_PURE = _words("""
    And ApproxDistinct Case Cast Coalesce Collate Columns Convert CurrentCatalog CurrentDatabase
    CurrentSchema CurrentUser CurrentVersion DecodeCase EqualNull Exists Greatest If IsArray JSONCast Least
    Nullif Nvl2 Or Pow Rand RegexpLike SafeFunc SessionUser ToBoolean Try TryCast Typeof Uuid WeekStart
    WidthBucket Xor
    AnonymousAggFunc CastToStrType CombinedAggFunc CombinedParameterizedAgg ConnectByRoot Float64 Generator
    GetIgnoreCase HashAgg Hll Host Int64 IsNullValue JSONValueArray LaxBool LaxFloat64 LaxInt64 LaxString
    NetFunc ParameterizedAgg RangeBucket RegDomain Seq1 Seq2 Seq4 Seq8 ToVariant Uniform XMLGet
""")
PURE_CLASSES = frozenset(
    function
    for function in exp.ALL_FUNCTIONS
    if function.__name__ in _ALSO_PURE
    or (function.__module__.rpartition(".")[2] in _PURE_MODULES and function.__name__ not in _NOT_PURE)
)

# Built-in functions that sqlglot has no class for. A dialect's own list also has those that sqlglot would
# write back with another meaning, so calls to these are kept as they were written.
_COMMON = _words("""
    age all bit_and bit_or char_length date_part every gcd isfinite json_array json_array_length json_valid
    lcm mod now octet_length row some to_json
""")
_BY_DIALECT = {
    "sqlite": _words("""
        date datetime format glob ifnull json json_array_insert json_error_position json_group_array
        json_group_object json_insert json_patch json_pretty json_quote json_remove json_replace jsonb
        julianday like likelihood likely log10 log2 mod printf quote randomblob strftime time timediff total
        unistr unixepoch unlikely zeroblob
    """),
    "postgres": _words("""
        acosd array_dims array_fill array_lower array_ndims array_positions array_replace array_to_json
        array_upper asind atan2d atand bit_count clock_timestamp convert_from convert_to cosd cotd date_bin
        date_trunc daterange erf erfc family get_bit get_byte host int4range int8range isempty
        json_build_array json_build_object json_object json_typeof jsonb_agg jsonb_array_length
        jsonb_build_array jsonb_build_object jsonb_exists_all jsonb_exists_any jsonb_extract_path
        jsonb_extract_path_text jsonb_insert jsonb_object jsonb_path_exists jsonb_path_match
        jsonb_path_query_array jsonb_path_query_first jsonb_pretty jsonb_set jsonb_strip_nulls jsonb_typeof
        log10 lower_inc lower_inf make_date make_time make_timestamptz masklen min_scale network now
        num_nonnulls num_nulls numrange pg_size_pretty pg_typeof phraseto_tsquery plainto_tsquery quote_ident
        quote_literal quote_nullable range_agg range_merge regexp_like regexp_match regexp_split_to_array
        row_to_json scale setweight sha224 similarity sind statement_timestamp tand timezone to_ascii to_char
        to_date to_hex to_jsonb to_number to_timestamp to_tsquery to_tsvector transaction_timestamp
        trim_array trim_scale ts_headline ts_rank ts_rank_cd tsrange tstzrange unaccent unistr upper_inc
        upper_inf websearch_to_tsquery
        akeys avals difference dmetaphone exist hstore_to_json hstore_to_jsonb json_exists json_query
        jsonb_set_lax metaphone nlevel numnode point show_trgm strict_word_similarity subpath tsvector_to_array
        word_similarity
        binary_quantize cosine_distance hamming_distance inner_product jaccard_distance l1_distance
        l2_distance l2_norm l2_normalize subvector vector_dims vector_norm
        st_area st_asgeojson st_astext st_buffer st_centroid st_contains st_covers st_distance
        st_distancesphere st_dwithin st_geomfromgeojson st_geomfromtext st_intersection st_intersects
        st_length st_makeenvelope st_makepoint st_point st_setsrid st_transform st_union st_within st_x st_y
    """),
    "duckdb": _words("""
        add ago arbitrary arg_max_null arg_min_null array_extract array_has_any array_indexof array_pop_back
        array_pop_front array_push_back array_push_front array_resize array_reverse_sort array_select
        array_sort array_to_json array_unique array_value array_where array_zip bar bin binom bit_count
        century count_star current_localtime damerau_levenshtein date_add date_sub date_trunc datepart
        datesub datetrunc days_in_month decade divide element_at entropy epoch_ns epoch_us era even favg
        fdiv fmod format_bytes from_binary fsum gamma generate_subscripts geomean geometric_mean
        get_current_timestamp grade_up greatest_common_divisor hamming hash histogram histogram_exact
        isoyear jaccard jaro_similarity jaro_winkler_similarity json json_contains json_exists
        json_group_array json_group_object json_group_structure json_insert json_merge_patch json_pretty
        json_quote json_replace json_structure json_transform json_value julian kahan_sum kurtosis_pop
        least_common_multiple left_grapheme length_grapheme lgamma list_any_value list_avg list_bool_and
        list_bool_or list_cat list_cosine_similarity list_count list_dot_product list_element list_extract
        list_first list_grade_up list_has list_has_all list_histogram list_indexof list_inner_product
        list_intersect list_last list_median list_mode list_pack list_position list_product list_reduce
        list_resize list_reverse list_reverse_sort list_select list_slice list_sort list_stddev_pop
        list_stddev_samp list_string_agg list_sum list_unique list_var_pop list_var_samp list_where list_zip
        mad make_timestamp_ms make_timestamp_ns make_timestamptz map_concat map_contains map_contains_entry
        map_contains_value map_entries map_extract md5_number mean microsecond millennium millisecond
        mismatches multiply nanosecond nextafter nfc_normalize ord prefix printf product regexp_escape
        regexp_split_to_array reservoir_quantile right_grapheme round_even roundbankers row_to_json sem
        signbit strftime strip_accents strlen strptime struct_concat struct_insert struct_keys struct_update
        substring_grapheme subtract suffix sumkahan time_bucket timezone timezone_hour timezone_minute
        to_base to_centuries to_decades to_hex to_hours to_microseconds to_milliseconds to_minutes to_months
        to_quarters to_seconds to_weeks to_years transaction_timestamp try_strptime url_decode url_encode
        wavg weekday weighted_avg yearweek
        aggregate apply approx_top_k array_aggr array_aggregate array_apply array_cosine_distance
        array_cosine_similarity array_cross_product array_distance array_dot_product array_grade_up
        array_inner_product array_negative_dot_product array_negative_inner_product array_reduce
        array_transform base64 bit_position bitstring_agg enum_code enum_first enum_last enum_range
        equi_width_bins from_json_strict json_transform_strict list_aggr list_aggregate list_apply
        list_approx_count_distinct list_bit_and list_bit_or list_bit_xor list_entropy list_kurtosis list_mad
        list_negative_dot_product list_negative_inner_product list_sem list_skewness map_extract_value
        parse_dirname parse_dirpath parse_filename parse_path reduce regexp_split_to_table set_bit
        struct_contains struct_extract_at struct_position struct_values unbin union_extract union_tag
        union_value uuid_extract_timestamp uuid_extract_version variant_extract variant_typeof
    """),
    "mysql": _words("""
        adddate addtime bin conv crc32 field from_days json_contains json_length json_unquote makedate
        maketime microsecond mid oct ord period_add period_diff quote sec_to_time std strcmp subdate subtime
        time_format time_to_sec timediff unix_timestamp weekday yearweek
        bin_to_uuid inet_aton inet_ntoa json_arrayagg json_objectagg
        json_contains_path json_depth json_merge_patch json_overlaps
        json_pretty json_quote json_search st_distance_sphere uuid_to_bin
    """),
    "bigquery": _words("""
        bool float64 ml.distance st_area st_astext st_contains st_dwithin st_geogfromtext st_intersects st_x
        st_y
    """),
    "snowflake": _words("""
        as_array as_boolean as_double as_integer as_object as_varchar haversine is_object ratio_to_report
        to_object
    """),
    "tsql": _words("choose datalength getutcdate isdate isjson isnumeric patindex quotename str sysutcdatetime"),
    "clickhouse": _words("""
        arraycount arrayelement arrayenumerate arrayexists arrayfirst arraysort arrayuniq empty hasall hasany
        intdiv jsonextract jsonextractarrayraw jsonextractbool jsonextractfloat jsonextractint jsonextractraw
        jsonhas multiif notempty todate todatetime todayofmonth todayofweek todecimal64 tofloat32 tofloat64
        tohour toint32 toint64 tomonth tostartofinterval tostring touint32 touint64 touint8 tounixtimestamp
        toyear toyyyymm toyyyymmdd yesterday
    """),
    "trino": _words("""
        all_match any_match format_datetime histogram json_size map_agg map_filter map_values multimap_agg
        none_match parse_datetime url_extract_host url_extract_parameter url_extract_path zip_with
    """),
    "oracle": _words("numtodsinterval numtoyminterval ratio_to_report"),
    "redshift": _words("is_valid_json json_extract_array_element_text json_serialize ratio_to_report"),
}  # fmt: skip
_BY_DIALECT["presto"] = _BY_DIALECT["athena"] = _BY_DIALECT["trino"]

_JSON_WALK = ("key", "value", "type", "atom", "id", "parent", "fullkey", "path")
# Functions that may stand in FROM, and their columns. With none, the one column has the function's name.
_TABLE_FUNCTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "sqlite": {"json_each": _JSON_WALK, "json_tree": _JSON_WALK, "generate_series": ("value",)},
    "duckdb": {"json_each": _JSON_WALK, "json_tree": _JSON_WALK, "generate_series": (), "range": ()},
    "postgres": {
        **{f"{json}_each{text}": ("key", "value") for json in ("json", "jsonb") for text in ("", "_text")},
        **{
            f"{json}_array_elements{text}": ("value",) for json in ("json", "jsonb") for text in ("", "_text")
        },
        **dict.fromkeys(
            _words("""
                generate_series generate_subscripts json_object_keys json_to_record json_to_recordset
                jsonb_object_keys jsonb_path_query jsonb_to_record jsonb_to_recordset regexp_matches
                regexp_split_to_table string_to_table phraseto_tsquery plainto_tsquery to_tsquery to_tsvector
                websearch_to_tsquery
            """),
            (),
        ),
    },
    "snowflake": {"split_to_table": ("seq", "index", "value"), "generator": ()},
    "tsql": {"string_split": ("value", "ordinal"), "openjson": ("key", "value", "type")},
    "clickhouse": {"numbers": ("number",)},
}
# Every dialect's. Their columns depend on their arguments.
UNNESTING = _words("explode explode_outer inline posexplode posexplode_outer unnest")


def is_built_in(name: str, dialect: str) -> bool:
    return (
        name in _COMMON or name in _BY_DIALECT.get(dialect, ()) or name in _TABLE_FUNCTIONS.get(dialect, ())
    )


def kept_as_written(dialect: str) -> frozenset[str]:
    return _BY_DIALECT.get(dialect, frozenset())


def table_function_columns(name: str, dialect: str) -> tuple[str, ...] | None:
    """The columns of a function that may stand in FROM. None if it may not."""
    return () if name in UNNESTING or name == "json_table" else _TABLE_FUNCTIONS.get(dialect, {}).get(name)


def name_of(function: exp.Expr) -> str:
    """A call's name, in lower case unless it is quoted."""
    if isinstance(function, exp.Anonymous):
        exact = isinstance(function.this, exp.Identifier) and function.this.quoted
        return function.name if exact else function.name.lower()
    if isinstance(function, exp.GenerateSeries):
        return "range" if function.args.get("is_end_exclusive") else "generate_series"
    if isinstance(function, exp.JSONTable | exp.OpenJSON):
        return "json_table" if isinstance(function, exp.JSONTable) else "openjson"
    return function.sql_name().lower() if isinstance(function, exp.Func) else function.key
