package types

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestTypeNames(t *testing.T) {
	for want, typ := range map[string]*Type{
		"text":                             ByName("varchar"),
		"map<int, frozen<person>>":         MapOf(Int, person),
		"frozen<list<frozen<set<int>>>>":   ListOf(SetOf(Int)).Freeze(),
		"frozen<tuple<frozen<list<int>>>>": TupleOf(ListOf(Int)),
		"vector<list<int>, 2>":             VectorOf(ListOf(Int), 2),
		`"Order"`:                          UDTOf("ks", "Order", nil, nil),
		`"date"`:                           UDTOf("ks", "date", nil, nil),
		`"tuple"`:                          UDTOf("ks", "tuple", nil, nil),
		`"order"`:                          UDTOf("ks", "order", nil, nil),
	} {
		if got := typ.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got, want := VectorOf(Float, 3).ClassName(), classPackage+"VectorType("+classPackage+"FloatType , 3)"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWithUDTReplacesEveryUseAndKeepsTheOriginal(t *testing.T) {
	wider := UDTOf("ks", "person", []string{"age", "rest"}, []*Type{Int, Duration})
	before := MapOf(person, ListOf(person).Freeze())
	after := before.WithUDT(wider)
	if !after.Equal(MapOf(wider.Freeze(), ListOf(wider).Freeze())) || !after.UsesDuration() || before.UsesDuration() {
		t.Errorf("got %+v from %+v", after, before)
	}
	if !after.UsesUDT("ks", "person") || after.UsesUDT("other", "person") {
		t.Error("UsesUDT must match the keyspace and the name")
	}
	if after.Equal(after.Freeze()) || !after.SameValues(after.Freeze()) || after.SameValues(before) {
		t.Error("only Equal looks at what is frozen")
	}
}

func TestValidateNamesTheCause(t *testing.T) {
	for _, c := range []struct {
		typ          *Type
		value, cause string
	}{
		{Int, "00", "Expected 4 bytes"},
		{Smallint, "", "Expected 2 bytes"},
		{Text, "ff", "UTF-8"},
		{Inet, "010203", "4 or 16"},
		{Decimal, "00000001", "at least 5"},
		{Varint, strings.Repeat("01", maxNumberBytes+1), "limit"},
		{Duration, "02 01 00", "same sign"},
		{Duration, "f8 0100000000 00 00", "32 bits"},
		{ListOf(Int), "", "Not enough bytes"},
		{ListOf(Int), "7fffffff", "Not enough bytes"},
		{ListOf(Int), "00000001 ffffffff", "null element"},
		{ListOf(Int), "00000000 00", "extraneous"},
		{TupleOf(Int), "ffffffff ffffffff", "extraneous"},
		{VectorOf(Float, 2), "00000000", "Not enough bytes"},
	} {
		if err := c.typ.Validate(fromHex(c.value)); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s %s: got %v, want %q", c.typ, c.value, err, c.cause)
		}
	}
}

func TestNormalizeSortsAtEveryDepth(t *testing.T) {
	unsorted := func(parts ...[]byte) []byte { return ListOf(Blob).Join(parts) }
	one, two := EncodeInt(1), EncodeInt(2)
	typ := MapOf(SetOf(Int), Text)
	value, err := typ.Normalize(typ.appendParts(nil, [][]byte{
		unsorted(two), []byte("it's"), unsorted(two, one, two), []byte("lost"), unsorted(one, two), []byte("last"),
	}))
	if got, want := typ.Literal(value), "{{1, 2}: 'last', {2}: 'it''s'}"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestAddingAFieldChangesNoKey(t *testing.T) {
	narrow := UDTOf("ks", "person", person.Fields[:1], person.Params[:1])
	age := EncodeInt(7)
	old, wide := narrow.AppendKey(nil, narrow.Join([][]byte{age}), false), person.AppendKey(nil, person.Join([][]byte{age, nil, nil}), false)
	if !bytes.Equal(old, wide) {
		t.Errorf("%x became %x", old, wide)
	}
}

func TestTimeUUIDBounds(t *testing.T) {
	const millis = 1357000000123
	got := TimeUUID.Format(MinTimeUUID(millis)) + " " + TimeUUID.Format(MaxTimeUUID(millis))
	if want := "e92e24b0-53a9-11e2-8080-808080808080 e92e4bbf-53a9-11e2-7f7f-7f7f7f7f7f7f"; got != want || TimeUUIDMillis(MaxTimeUUID(millis)) != millis {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSplitJSONObject(t *testing.T) {
	got, err := SplitJSONObject([]byte(`{"ID": 1, "\"Name\"": [null]}`))
	if want := []JSONMember{{"Name", []byte("[null]")}, {"id", []byte("1")}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, document := range []string{"null", "[1]", "{", "{} {}", ""} {
		if _, err := SplitJSONObject([]byte(document)); err == nil {
			t.Errorf("%q was accepted", document)
		}
	}
}

func TestJSONOfASmallInputIsBounded(t *testing.T) {
	typ, value := Text, []byte("a")
	for range 60 {
		typ = MapOf(typ, Int).Freeze()
		value = typ.Join([][]byte{value, EncodeInt(1)})
	}
	if _, err := typ.AppendJSON(nil, value); !errors.Is(err, ErrTooLarge) {
		t.Errorf("maps as keys: %v", err)
	}
	const fields = 10_000
	wide := UDTOf("ks", "wide", make([]string, fields), slices.Repeat([]*Type{Int}, fields))
	if _, err := ListOf(wide).FromJSON([]byte("[" + strings.Repeat("{},", 1<<16) + "{}]")); !errors.Is(err, ErrTooLarge) {
		t.Errorf("empty objects of a wide type: %v", err)
	}
}
