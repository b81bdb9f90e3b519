package differential

import (
	"fmt"
	"slices"
	"strings"

	"flotilla/cql/types"
	"flotilla/tests/differential/wire"
)

// value is one value in the three ways that it can be sent.
type value struct {
	typ           *types.Type
	literal, json string
	bytes         []byte
	// parts are a composite's elements, as types.Join takes them.
	parts []value
}

var null = value{literal: "null", json: "null"}

// Literals of each type, separated by bars: the ends of its range, and neighbours that are easily misordered.
var literals = map[types.Kind]string{
	types.KindASCII:     `''|'a'|'A'|'ab'|'a b'|'it''s'|'"q"'|'12'|'~'`,
	types.KindText:      `''|'a'|'b'|'aa'|'é'|'日本'|'😀'|'ｚ'|'a\b'|'it''s'|'-7'|'null'|'` + strings.Repeat("long", 33) + `'`,
	types.KindBlob:      `0x|0x00|0x0000|0x0001|0x01|0x7f|0x80|0xff|0xff00|0xffff|0x00000001`,
	types.KindBoolean:   `true|false|true|false`,
	types.KindTinyint:   `0|1|-1|2|7|127|-128`,
	types.KindSmallint:  `0|1|-1|2|255|256|32767|-32768`,
	types.KindInt:       `0|1|-1|2|3|10|256|-129|2147483647|-2147483648`,
	types.KindBigint:    `0|1|-1|2|1000|4294967296|9007199254740993|9223372036854775807|-9223372036854775808`,
	types.KindCounter:   `0|1|-1|2|5|-3|1000|9223372036854775807`,
	types.KindVarint:    `0|1|-1|127|128|-128|-129|65536|9223372036854775808|-123456789012345678901234567890`,
	types.KindDecimal:   `0|1|-1|1.50|0.001|-0.25|100|1E+3|3.14159|12345678901234567890.123456789|-1E-10`,
	types.KindFloat:     `0.0|-0.0|1.0|-1.5|0.1|2.5|1e10|3.4028235e38|1e-7|NaN|Infinity|-Infinity`,
	types.KindDouble:    `0.0|-0.0|1.0|-1.5|0.1|2.5|1e7|1.7976931348623157e308|1e-4|NaN|Infinity|-Infinity`,
	types.KindDate:      `'1970-01-01'|'1969-12-31'|'2024-02-29'|'2024-03-01'|'0001-01-01'|'9999-12-31'|'2000-01-31'`,
	types.KindTime:      `'00:00:00'|'00:00:00.000000001'|'08:12:54.123'|'12:00:00'|'23:59:59.999999999'`,
	types.KindTimestamp: `0|-1|1|'2024-02-29 23:59:59.999+0000'|'2024-03-01T01:00:00+0100'|'1900-01-01 00:00:00Z'|1700000000123`,
	types.KindDuration:  `1d|-1d|24h|1mo|1y2mo3d4h5m6s7ms8us9ns|90m|1ns|-2w`,
	types.KindInet:      `'0.0.0.0'|'10.0.0.1'|'192.0.2.200'|'255.255.255.255'|'::'|'::1'|'2001:db8::ff00:42'`,
	types.KindTimeUUID:  timeUUIDs,
	types.KindUUID: timeUUIDs + `|00000000-0000-0000-0000-000000000000|ffffffff-ffff-4fff-bfff-ffffffffffff` +
		`|7fffffff-0000-4000-8000-000000000000|80000000-0000-4000-8000-000000000000|12345678-1234-3234-9234-123456789abc`,
}

const timeUUIDs = `ffffffff-0000-11ee-8000-000000000000|00000000-0001-11ee-8000-000000000000|00000000-0001-11ee-8000-0000000000ff` +
	`|00000000-0001-11ee-bf7f-000000000001|13814000-1dd2-11b2-8080-808080808080|00000000-0000-11ef-9000-7f0000000000`

const poolSize = 4

func scalar(t *types.Type, literal string) value {
	text, quoted := strings.CutPrefix(literal, "'")
	if quoted {
		text = strings.ReplaceAll(text[:len(text)-1], "''", "'")
	}
	bytes, err := t.Parse(text)
	if err != nil {
		panic(fmt.Sprintf("%s is no %s: %v", literal, t, err))
	}
	v := value{typ: t, literal: literal, bytes: bytes, json: string(types.AppendJSONString(nil, text))}
	if t.Kind == types.KindDecimal {
		v.json = decimalInJSON(text)
	} else if t.Kind == types.KindBoolean || t.IsNumber() && !strings.ContainsAny(text, "NI") {
		v.json = text
	}
	return v
}

func integer(t *types.Type, n int) value { return scalar(t, fmt.Sprint(n)) }

func composite(t *types.Type, parts []value) value {
	v := value{typ: t, parts: parts, bytes: t.Join(each(parts, func(part value) []byte { return part.bytes }))}
	v.literal = compose(t, each(parts, func(part value) *phrase { return seq(part.literal) })).scripted()
	var members []string
	for i, part := range parts {
		switch {
		case t.Kind == types.KindUDT:
			members = append(members, string(types.AppendJSONName(nil, t.Fields[i]))+": "+part.json)
		case t.Kind != types.KindMap:
			members = append(members, part.json)
		case i%2 == 1:
			key := parts[i-1].json
			if key[0] != '"' {
				key = string(types.AppendJSONString(nil, key))
			}
			members = append(members, key+": "+part.json)
		}
	}
	v.json = "[" + strings.Join(members, ", ") + "]"
	if t.Kind == types.KindUDT || t.Kind == types.KindMap {
		v.json = "{" + strings.Join(members, ", ") + "}"
	}
	return v
}

// compose spells a composite from its parts.
func compose(t *types.Type, parts []*phrase) *phrase {
	switch t.Kind {
	case types.KindList:
		return seq("[", some(", ", parts), "]")
	case types.KindVector:
		return seq("[", all(", ", parts), "]")
	case types.KindTuple:
		return seq("(", all(", ", parts), ")")
	case types.KindMap:
		parts = each(slices.Collect(slices.Chunk(parts, 2)), func(pair []*phrase) *phrase { return seq(pair[0], ": ", pair[1]) })
	case types.KindUDT:
		for i := range parts {
			parts[i] = seq(types.QuoteName(t.Fields[i]), ": ", parts[i])
		}
	}
	return seq("{", some(", ", parts), "}")
}

func (g *generator) pool(t *types.Type) []value {
	name := t.Freeze().String()
	if g.pools[name] != nil {
		return g.pools[name]
	}
	if choices, ok := literals[t.Kind]; ok {
		g.pools[name] = each(sample(g, strings.Split(choices, "|"), poolSize, poolSize), func(text string) value { return scalar(t, text) })
	} else {
		g.pools[name] = repeat(g, poolSize, poolSize, func() value { return composite(t, g.parts(t)) })
	}
	return g.pools[name]
}

func (g *generator) parts(t *types.Type) (parts []value) {
	count := pick(g, 0, 1, 1, 2, 2, 3, 3)
	if !t.IsCollection() {
		count = max(1, t.Dimension)
	}
	if !mayRepeatKey(t) {
		for _, key := range sample(g, g.pool(t.Params[0]), count, count) {
			hasKey := func(entry []value) bool { return key.typ.Compare(key.bytes, entry[0].bytes) == 0 }
			if !slices.ContainsFunc(slices.Collect(slices.Chunk(parts, 2)), hasKey) {
				parts = append(parts, key, g.value(t.Params[1]))
			}
		}
		return parts
	}
	for range count {
		for _, param := range t.Params {
			if (t.Kind == types.KindTuple || t.Kind == types.KindUDT) && g.chance(20) {
				parts = append(parts, null)
			} else {
				parts = append(parts, g.value(param))
			}
		}
	}
	return parts
}

func (g *generator) value(t *types.Type) value { return pick(g, g.pool(t)...) }

// term spells a value as a constant, a marker, or a mix of them.
func (g *generator) term(v value) *phrase {
	switch {
	case g.slip():
		if wrong := g.wrongTerm(); mayMistake(wrong.text, v.typ, g.endingRange) {
			return wrong
		}
	case g.binding && g.chance(65):
		return bound(v)
	case v.typ != nil && g.chance(2):
		return seq("fromJson(", quote(v.json), ")")
	case v.typ != nil && len(v.typ.Params) == 0 && g.chance(2):
		return seq("(", v.typ, ")", v.literal)
	case len(v.parts) > 0:
		if v.typ.IsCollection() && !g.slip() { // Its literal can hold no markers.
			defer func(binding bool) { g.binding = binding }(g.binding)
			g.binding = false
		}
		if !mayRepeatKey(v.typ) && len(v.parts) > 2 { // A slip could spell another of its keys.
			defer func(sloppy bool) { g.sloppy = sloppy }(g.sloppy)
			g.sloppy = false
		}
		return compose(v.typ, each(v.parts, g.term))
	}
	return seq(v.literal)
}

func (g *generator) termOf(t *types.Type) *phrase { return g.term(g.value(t)) }

func (g *generator) wrongTerm() *phrase {
	if g.binding && g.chance(50) {
		if wrong := pick(g, unset, unset, emptyValue, bound(null)); wrong != emptyValue || g.mayBeEmpty() {
			return wrong
		}
	}
	return &phrase{text: pick(g, "null", "null", "'x y'", "''", "1.25", "7", "0x01", "true", "[]", "{}", "[null]", "{1: 2}", "(1, 2)", "1 1",
		"99999999999999999999")}
}

var (
	unset      = &phrase{text: "unset", bound: &wire.Value{Unset: true}}
	emptyValue = &phrase{text: "raw(0x)", bound: &wire.Value{Bytes: []byte{}}}
)

// cell returns what to write to a column, a field or an element.
func (g *generator) cell(t *types.Type) *phrase {
	switch {
	case g.chance(10):
		return g.term(null)
	case g.binding && g.chance(8):
		return unset
	case g.binding && len(t.Params) == 0 && g.chance(3) && g.mayBeEmpty():
		g.slipped = true // Not every type has one.
		return emptyValue
	}
	return g.termOf(t)
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func bound(v value) *phrase {
	return &phrase{text: v.literal, bound: &wire.Value{Bytes: v.bytes}}
}
