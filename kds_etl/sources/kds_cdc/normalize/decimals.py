"""SQL that turns a decimal, in any of the forms that Debezium sends, into its digits."""

from kds_etl.sources.kds_cdc.declarations import Encoding

# PostgreSQL's widest numeric has 131,072 digits before the point and 16,383 after. Decoding time grows with the square.
_MOST_BASE64, _MOST_SCALE = 82_000, 131_072
NOT_A_NUMBER = '(?i)"?(nan|([+-]|positive_|negative_)?infinity)"?'

MACROS = r"""
-- Big-endian two's complement, of up to 16 bytes.
create macro signed_integer(hex_digits) as list_transform(
    [lpad(hex_digits, 32, if(hex_digits >= '8', 'F', '0'))],
    lambda h: (('0x' || h[1:16])::ubigint::hugeint - if(h >= '8', 18446744073709551616, 0)) * 18446744073709551616
        + ('0x' || h[17:32])::ubigint
)[1];

-- DuckDB's BIGNUM can add but not multiply, so this is long multiplication: seven hex digits at a time, into groups of
-- nine decimal digits, lowest first. A group may overflow by one, and the last addition carries that.
create macro unsigned_bignum(hex_digits) as list_transform(
    [list_reduce(
        list_transform(
            regexp_extract_all(repeat('0', 7 - strlen(hex_digits) % 7) || hex_digits, '.{7}'),
            lambda piece: [('0x' || piece)::bigint]
        ),
        lambda so_far, piece: list_transform(
            so_far || [0],
            lambda nine, place: nine * 268435456 % 1000000000
                + if(place = 1, piece[1], so_far[place - 1] * 268435456 // 1000000000)
        )
    ).list_reverse()],
    lambda nines: list_transform(nines, lambda nine: printf('%09d', nine % 1000000000)).array_to_string('')::bignum
        + (list_transform(nines, lambda nine: printf('%09d', nine // 1000000000)).array_to_string('') || '000000000')
            ::bignum
)[1];

create macro short_signed_digits(hex_digits) as case
    when strlen(hex_digits) <= 14
        then (('0x' || hex_digits)::bigint - if(hex_digits >= '8', 1::bigint << 4 * strlen(hex_digits), 0))::varchar
end;

create macro signed_digits(hex_digits) as case
    when strlen(hex_digits) <= 14 then short_signed_digits(hex_digits)
    when strlen(hex_digits) <= 32 then signed_integer(hex_digits)::varchar
    else if(hex_digits >= '8', '-', '') || (
        unsigned_bignum(
            if(hex_digits >= '8', translate(hex_digits, '0123456789ABCDEF', 'FEDCBA9876543210'), hex_digits)
        )
        + if(hex_digits >= '8', 1, 0)::bignum
    )::varchar
end;
"""

_BASE64_DECIMAL = rf"""
create macro {{prefix}}base64_decimal(text, scale) as case
    when regexp_full_match(text, '[A-Za-z0-9+/]{{2,}}={{0,2}}') and strlen(text) % 4 = 0
        and strlen(text) <= {_MOST_BASE64} and scale between -{_MOST_SCALE} and {_MOST_SCALE} and text <> 'Infinity'
    then list_transform(
        list_transform([hex(from_base64(text))], lambda unscaled: {{prefix}}signed_digits(unscaled)),
        lambda n: if(n[1] = '-', '-', '') || case
            when scale <= 0 then ltrim(n, '-') || repeat('0', if(n = '0', 0, -scale))
            else if(strlen(ltrim(n, '-')) > scale, left(ltrim(n, '-'), -scale), '0')
                || '.' || right(repeat('0', scale) || ltrim(n, '-'), scale)
        end
    )[1]
end;
"""
MACROS += "".join(_BASE64_DECIMAL.replace("{prefix}", prefix) for prefix in ("", "short_"))


def digits(value: str, encoding: Encoding | None, *, only_short: bool = False) -> str:
    """`value` is JSON: a number, text, or an object with its own scale. `only_short` reads up to seven bytes."""
    decode = "short_base64_decimal" if only_short else "base64_decimal"
    text, is_object = f"({value} ->> '$')", f"starts_with({value}, '{{')"
    name, scale = (encoding.name, encoding.scale) if encoding else (None, None)
    # One call serves both forms of base64, since planning it takes longer than running it on a small batch.
    own_scale = f"try_cast({value} ->> 'scale' as integer)"
    scale_sql = f"if({is_object}, {own_scale}, {scale if name == 'base64' and scale is not None else 'null'})"
    is_digits = "true" if name == "string" else f"contains({value}, '.')"
    return f"""case
        when not ({is_object} or starts_with({value}, '"')) then {value}::varchar
        when not {is_object} and {is_digits} then replace({value}, '"', '')
        else list_transform(
            [{{'text': if({is_object}, {value} ->> 'value', {text}), 'scale': {scale_sql}}}],
            lambda sent: {decode}(struct_extract(sent, 'text'), struct_extract(sent, 'scale'))
        )[1]
    end"""
