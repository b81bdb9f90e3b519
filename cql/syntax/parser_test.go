package syntax

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"flotilla/cql/cqlerr"
)

func integer(text string) *Literal { return &Literal{Kind: Integer, Text: text} }

var (
	tableT = Name{Name: "t"}
	whereK = []Relation{{Left: &Column{"k"}, Right: integer("1")}}
)

var statements = map[string]Statement{
	`select json distinct a AS "B" from KS."T" where token(k) > ? and (c, d) in ((1, :x)) and (m[1] = 2)
	 group by a order by c desc, v ann of [1] per partition limit 1 limit 2 allow filtering;;`: &Select{
		Table: Name{"ks", "T"}, JSON: true, Distinct: true, Selectors: []Selector{{&Column{"a"}, "B"}},
		Where: []Relation{
			{&Call{Name{Name: "token"}, []Expr{&Column{"k"}}}, Greater, &Marker{}},
			{
				&Tuple{[]Expr{&Column{"c"}, &Column{"d"}}}, In,
				&Tuple{[]Expr{&Tuple{[]Expr{integer("1"), &Marker{1, "x"}}}}},
			},
			{&Element{&Column{"m"}, integer("1")}, Equal, integer("2")},
		},
		GroupBy:           []Expr{&Column{"a"}},
		OrderBy:           []Ordering{{"c", true, nil}, {"v", false, &List{[]Expr{integer("1")}}}},
		PerPartitionLimit: integer("1"), Limit: integer("2"), AllowFiltering: true,
	},
	"SELECT json, distinct FROM t -- names": &Select{
		Table: tableT, Selectors: []Selector{{Expr: &Column{"json"}}, {Expr: &Column{"distinct"}}},
	},
	"SELECT JSON * FROM t": &Select{Table: tableT, JSON: true},
	"INSERT INTO t JSON '{}' DEFAULT UNSET IF NOT EXISTS USING TTL 1 AND TIMESTAMP ?": &Insert{
		Table: tableT, IfNotExists: true, Using: Using{integer("1"), &Marker{}},
		JSON: &Literal{String, "{}"}, DefaultUnset: true,
	},
	"UPDATE t SET a = a + 1, b -= 1, c = c -1, l = ? + l, m[1] = 1 + 2, u.f = 1 WHERE k = 1 IF exists IN ()": &Update{
		Modification{Table: tableT, Where: whereK, If: []Relation{{&Column{"exists"}, In, &Tuple{}}}},
		[]Assignment{
			{Target{Column: "a"}, Add, integer("1")},
			{Target{Column: "b"}, Subtract, integer("1")},
			{Target{Column: "c"}, Add, integer("-1")},
			{Target{Column: "l"}, Prepend, &Marker{}},
			{Target{Column: "m", Key: integer("1")}, Assign, &Binary{'+', integer("1"), integer("2")}},
			{Target{Column: "u", Field: "f"}, Assign, integer("1")},
		},
	},
	"BEGIN UNLOGGED BATCH DELETE a FROM t WHERE k = 1 IF EXISTS INSERT INTO t (k) VALUES (1); APPLY BATCH": &Batch{
		Kind: Unlogged, Statements: []Modifier{
			&Delete{Modification{Table: tableT, Where: whereK, IfExists: true}, []Target{{Column: "a"}}},
			&Insert{Table: tableT, Columns: []string{"k"}, Values: []Expr{integer("1")}},
		},
	},
	`CREATE TABLE IF NOT EXISTS t (k int, s frozen<a.b> STATIC MASKED WITH DEFAULT, PRIMARY KEY ((k, j), c),)
	 WITH CLUSTERING ORDER BY (c DESC) AND caching = {'keys': 1} AND comment = $$it's$$`: &CreateTable{
		Table: tableT, IfNotExists: true,
		Columns: []ColumnDefinition{{Name: "k", Type: &Type{Name: "int"}}, {
			"s", &Type{Name: "frozen", Args: []*Type{{User: true, Keyspace: "a", Name: "b"}}}, true,
			&Call{Function: Name{Name: "mask_default"}},
		}},
		PrimaryKeys:     []PrimaryKey{{[]string{"k", "j"}, []string{"c"}}},
		ClusteringOrder: []Ordering{{Column: "c", Descending: true}},
		Properties:      []Property{{Name: "caching", Map: map[string]string{"keys": "1"}}, {Name: "comment", Value: "it's"}},
	},
	"ALTER TABLE IF EXISTS t DROP IF EXISTS (a, b) USING TIMESTAMP 5": &AlterTable{Table: tableT,
		IfExists: true, Action: DropColumns, Lenient: true, Columns: []ColumnDefinition{{Name: "a"}, {Name: "b"}},
		Timestamp: new(int64(5))},
	"ALTER TYPE t RENAME a TO b": &AlterType{
		Type: tableT, Action: RenameColumns, Renames: []Rename{{"a", "b"}},
	},
	"CREATE INDEX ON t (KEYS(m)) USING 'sai'": &CreateIndex{Table: tableT, Targets: []IndexTarget{{"m", "keys"}}, Class: "sai"},
	"CREATE MATERIALIZED VIEW v AS SELECT * FROM t WHERE a IS NOT NULL PRIMARY KEY (a)": &CreateView{
		View: Name{Name: "v"}, Table: tableT, Where: []Relation{{Left: &Column{"a"}, Op: IsNotNull}},
		PrimaryKey: PrimaryKey{Partition: []string{"a"}},
	},
	"DROP FUNCTION IF EXISTS t(int)":      &Drop{Object: FunctionObject, Name: tableT, IfExists: true},
	"DESC ONLY KEYSPACE k WITH INTERNALS": &Describe{Name: Name{Keyspace: "k"}, Only: true, Internals: true},
	"DESCRIBE tables":                     &Describe{Object: TableObject, All: true},
	"DESCRIBE tables.type":                &Describe{Object: AnyObject, Name: Name{"tables", "type"}},
	"TRUNCATE TABLE t":                    &Truncate{Table: tableT},
	"CREATE USER Ann WITH PASSWORD 'p' NOSUPERUSER": &CreateRole{
		Role: "Ann", Password: new("p"), Login: new(true), Superuser: new(false),
	},
	"ALTER ROLE Ann WITH LOGIN = TRUE AND ACCESS TO DATACENTERS {'a'}": &AlterRole{
		Role: "ann", Login: new(true), Datacenters: &Allowed{Names: []string{"a"}},
	},
	"REVOKE a FROM b": &GrantRole{Revoke: true, Role: "a", Grantee: "b"},
	"GRANT select, MODIFY PERMISSION ON ALL TABLES IN KEYSPACE k TO 'B'": &GrantPermissions{
		Permissions: []string{"SELECT", "MODIFY"}, Resource: Resource{AllTables, Name{Keyspace: "k"}}, Grantee: "B",
	},
	"LIST ALL ON t OF b NORECURSIVE": &ListPermissions{Resource: &Resource{TableResource, tableT}, Of: "b", NoRecursive: true},
}

func TestStatements(t *testing.T) {
	for text, want := range statements {
		got, err := Parse(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		for i, marker := range got.Markers() {
			if marker.Index != i {
				t.Errorf("%s: marker %d has index %d", text, i, marker.Index)
			}
		}
		if want.setMarkers(got.Markers()); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", text, got, want)
		}
	}
}

func TestConstants(t *testing.T) {
	for text, want := range map[string]Literal{
		"'it''s'": {String, "it's"}, "''": {String, ""}, "-12": {Integer, "-12"}, "1.": {Float, "1."},
		"1e-5": {Float, "1e-5"}, "-nan": {Float, "-NaN"}, "INFINITY": {Float, "Infinity"}, "TRUE": {Boolean, "true"},
		"0x": {Hex, "0x"}, "0XaB": {Hex, "0XaB"}, "-1h30M5µs": {Duration, "-1h30M5µs"}, "2mo": {Duration, "2mo"},
		"P1Y2DT3S": {Duration, "P1Y2DT3S"}, "-P2W": {Duration, "-P2W"}, "/* */ null // x": {Kind: Null},
		"P0001-02-03T04:05:06":                 {Duration, "P0001-02-03T04:05:06"},
		"1e345678-1234-1234-1234-123456789abc": {UUID, "1e345678-1234-1234-1234-123456789abc"},
		"fe345678-1234-1234-1234-123456789abc": {UUID, "fe345678-1234-1234-1234-123456789abc"},
	} {
		if got, err := ParseTerm(text); err != nil || !reflect.DeepEqual(got, &want) {
			t.Errorf("%s: got %#v, %v; want %v", text, got, err, want)
		}
	}
}

func TestSelectors(t *testing.T) {
	a, b := &Column{"a"}, &Column{"b"}
	for text, want := range map[string]Expr{
		"a - b * -a - 1": &Binary{'-', &Binary{'-', a, &Binary{'*', b, &Negate{a}}}, integer("1")},
		"(a) - b":        &Binary{'-', &Tuple{[]Expr{a}}, b},
		"(a) AS b":       &Tuple{[]Expr{a}},
		"(int) -1":       &Hint{&Type{Name: "int"}, integer("-1")},
		"(int) b":        &Hint{&Type{Name: "int"}, b},
		"a.f[1..2][..3]": &Slice{&Slice{&Field{a, "f"}, integer("1"), integer("2")}, nil, integer("3")},
		"a.f(b)":         &Call{Name{"a", "f"}, []Expr{b}},
		"{a: b}":         &UserValue{[]FieldValue{{"a", b}}},
		"{a: b, 1: a}":   &Map{[]Entry{{a, b}, {integer("1"), a}}},
		"{a, b}":         &Set{[]Expr{a, b}},
		"count(*)":       &CountRows{},
		"TTL(a[1])":      &CellInfo{"ttl", &Element{a, integer("1")}},
		"ttl":            &Column{"ttl"},
		"PT":             &Column{"pt"},
		"CAST(a AS int)": &Cast{a, &Type{Name: "int"}},
	} {
		s, err := Parse("SELECT " + text + " FROM t")
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := s.(*Select).Selectors[0].Expr; !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, want %#v", text, got, want)
		}
	}
}

func TestErrors(t *testing.T) {
	const syntax, invalid = cqlerr.SyntaxError, cqlerr.Invalid
	deep := func(opening, middle, closing string) string {
		return strings.Repeat(opening, MaxDepth+1) + middle + strings.Repeat(closing, MaxDepth+1)
	}
	for _, c := range []struct {
		text    string
		code    cqlerr.Code
		message string
	}{
		{"", syntax, "line 1:0 expected a statement"},
		{"SELECT *\nFROM t WHERE a = 'é' AND k = ‘x’", syntax, "line 2:29 ‘ (U+2018) is a curly quote"},
		{"SELECT * FROM t WHERE k = 'x’", syntax, "line 1:26 this string has no closing ' (a curly quote"},
		{"SELECT\u00a0* FROM t", syntax, "line 1:6 there is a non-breaking space"},
		{"\ufeffUSE k", syntax, "byte order mark"},
		{"USE k\u200b", syntax, "invisible character (U+200B)"},
		{"SELECT –1 FROM t", syntax, "typographic dash"},
		{"USE k /* x", syntax, "line 1:6 this comment has no closing"},
		{"USE '\xff'", cqlerr.ProtocolError, "UTF-8"},
		{"USE a; USE b", syntax, "one statement at a time"},
		{"CREATE TABLE t (order int)", syntax, `reserved word order; as a name it needs quotes: "order"`},
		{"UPDATE t SET a = b + 1 WHERE k = 1", syntax, "line 1:17 a can only be combined with its own value"},
		{"INSERT INTO t (k) VALUES (x)", syntax, "a string needs single quotes"},
		{"ALTER TABLE t ADD a frozen<int>", syntax, "line 1:27 frozen<> is only allowed on collections"},
		{"DELETE FROM t WHERE (a, b) IN (?, (1, 2))", syntax, "or all be bind markers"},
		{"DELETE FROM t USING TTL 1 WHERE k = 1", syntax, "expected TIMESTAMP"},
		{"ALTER TABLE t WITH a = 1 AND a = 2", syntax, "more than once"},
		{"CREATE ROLE r WITH PASSWORD 'secret'", syntax, "expected '=', found a string"},
		{"CREATE OR REPLACE FUNCTION f() LANGUAGE java", invalid, "user-defined functions"},
		{"CREATE TRIGGER x ON t USING 'c'", invalid, "triggers"},
		{"CREATE TABLE t (k int PRIMARY KEY) WITH COMPACT STORAGE", invalid, "COMPACT STORAGE"},
		{"SELECT " + deep("[", "1", "]") + " FROM t", invalid, "nested"},
		{"SELECT " + deep("a + ", "1", "") + " FROM t", invalid, "nested"},
		{"SELECT " + deep("- ", "a", "") + " FROM t", invalid, "nested"},
		{"SELECT " + deep("(int)", "a", "") + " FROM t", invalid, "nested"},
		{"SELECT " + deep("", "a", ".f") + " FROM t", invalid, "nested"},
		{"SELECT " + strings.Repeat("(", 30) + "a" + strings.Repeat(strings.Repeat("+ a", 30)+")", 30), invalid, "nested"},
		{"SELECT * FROM t WHERE " + deep("(", "k = 1", ")"), invalid, "nested"},
		{"ALTER TABLE t ADD a " + deep("list<", "int", ">"), invalid, "nested"},
		{"SELECT " + strings.Repeat("?, ", maxMarkers) + "? FROM t", invalid, "at most 65535 bind markers"},
		{strings.Repeat(" ", MaxStatementBytes+1), invalid, "over the limit"},
	} {
		_, err := Parse(c.text)
		if err == nil || cqlerr.From(err).Code != c.code || !strings.Contains(err.Error(), c.message) {
			t.Errorf("%.60s: got %v, want code %#x and %q", c.text, err, c.code, c.message)
		}
	}
}

func TestWidthIsNotDepth(t *testing.T) {
	if _, err := ParseTerm("[" + strings.Repeat("(1 + 2) * 3, ", 10*MaxDepth) + "1]"); err != nil {
		t.Fatal(err)
	}
}

func TestAMessageQuotesOnlyTheStartOfAnExpression(t *testing.T) {
	for _, text := range []string{
		"'" + strings.Repeat("é", maxBriefBytes) + "'",
		"[" + strings.Repeat("{a: 1}, ", maxBriefBytes) + "NULL]",
		strings.Repeat("? + ", maxBriefBytes) + "?",
	} {
		term, err := ParseTerm(text)
		if err != nil || Text(term) != text {
			t.Fatalf("%.20s does not print whole: %v", text, err)
		}
		start, cut := strings.CutSuffix(term.String(), "…")
		if !cut || !strings.HasPrefix(text, start) || !utf8.ValidString(start) || len(start) < maxBriefBytes-1 || len(start) > maxBriefBytes {
			t.Errorf("%.20s is quoted as %s", text, term)
		}
	}
}

// FuzzParse checks that no text makes the parser panic, and that a term prints as text that parses back to it.
func FuzzParse(f *testing.F) {
	for text := range statements {
		f.Add(text)
	}
	f.Add(`{a: [1, -2.5e3, 0x01], "B": {'x': (int) - ?, :n: k.f(1h, (true, null))}} % cast(P1D as text)`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse(text); err != nil && cqlerr.From(err).Code == cqlerr.ServerError {
			t.Fatal(err)
		}
		Shape(text, 100)
		term, err := ParseTerm(text)
		if err != nil {
			return
		}
		if again, err := ParseTerm(Text(term)); err != nil || Text(again) != Text(term) {
			t.Fatalf("%q printed as %q, which parses as %v, %v", text, term, again, err)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	const text = "INSERT INTO shop.orders (customer, id, total, note) VALUES (42, now(), 19.99, 'leave at the door')"
	b.ReportAllocs()
	for b.Loop() {
		if _, err := Parse(text); err != nil {
			b.Fatal(err)
		}
	}
}
