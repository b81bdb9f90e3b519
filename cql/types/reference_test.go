package types

import (
	"bytes"
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"flotilla/cql/cqlerr"
)

var person = UDTOf("ks", "person", []string{"age", "Name", "tags"}, []*Type{Int, Text, SetOf(Int)}).Freeze()

var sampleTypes = append(Scalars(),
	person, ListOf(Int).Freeze(), SetOf(Text).Freeze(), MapOf(Int, Text).Freeze(), MapOf(ListOf(Text), Boolean).Freeze(),
	TupleOf(Int, Text), VectorOf(Float, 2), VectorOf(Text, 2), VectorOf(Smallint, 2))

// eachLine passes on the type and the two other fields of each line of a table of Cassandra's answers.
func eachLine(t testing.TB, file string, check func(typ *Type, first, second string)) {
	data, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	byName := map[string]*Type{}
	for _, typ := range sampleTypes {
		byName[typ.String()] = typ
	}
	for _, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		fields := strings.Split(line, "\t")
		check(byName[fields[0]], fields[1], fields[2])
	}
}

func fromHex(text string) []byte {
	value, err := hex.AppendDecode([]byte{}, []byte(strings.ReplaceAll(text, " ", "")))
	if err != nil {
		panic(err)
	}
	return value
}

func TestOrderAndPrintingAgreeWithCassandra(t *testing.T) {
	previous := map[*Type][]byte{}
	eachLine(t, "order.tsv", func(typ *Type, digits, want string) {
		value := fromHex(digits)
		if err := typ.Validate(value); err != nil {
			t.Fatalf("%s %x: %v", typ, value, err)
		}
		if got, _ := typ.AppendJSON(nil, value); string(got) != want {
			t.Errorf("%s %x prints as %s, want %s", typ, value, got, want)
		}
		if last, ok := previous[typ]; ok {
			if typ.Compare(last, value) >= 0 || bytes.Compare(typ.AppendKey(nil, last, false), typ.AppendKey(nil, value, false)) >= 0 {
				t.Errorf("%s: %x must sort before %x", typ, last, value)
			}
		}
		previous[typ] = value
	})
}

func throughJSON(t *testing.T, typ *Type, document string) string {
	value, err := typ.FromJSON([]byte(document))
	if err == nil {
		printed, _ := typ.AppendJSON(nil, value)
		return string(printed)
	}
	if cqlerr.From(err).Code != cqlerr.Invalid {
		t.Errorf("%s %s: %v is not Invalid", typ, document, err)
	}
	return "refused"
}

func TestParsingAgreesWithCassandra(t *testing.T) {
	eachLine(t, "json.tsv", func(typ *Type, document, want string) {
		if got := throughJSON(t, typ, document); got != want {
			t.Errorf("%s %s gives %s, want %s", typ, document, got, want)
		}
	})
}

func TestDeliberateDifferencesFromCassandra(t *testing.T) {
	for _, c := range []struct {
		typ            *Type
		document, want string
	}{
		{Timestamp, `"2023-02-29"`, "refused"},
		{Timestamp, `-99999999999999`, `"-1199-02-15 14:13:20.001Z"`},
		{Timestamp, `"2020-01-02 03:04 Local"`, "refused"},
		{Decimal, `3.50`, `3.50`},
		{Decimal, `0.12345678901234567890123`, `0.12345678901234567890123`},
		{Duration, `"0s"`, `"0s"`},
		{Inet, `"localhost"`, "refused"},
		{Int, `1 2`, "refused"},
		{Varint, strings.Repeat("9", maxDigits+1), "refused"},
	} {
		if got := throughJSON(t, c.typ, c.document); got != c.want {
			t.Errorf("%s %.40s gives %.40s, want %s", c.typ, c.document, got, c.want)
		}
	}
}
