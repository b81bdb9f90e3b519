package expr

import (
	"bytes"
	"errors"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"flotilla/cql/cqlerr"
	"flotilla/cql/eval"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/syntax"
	"flotilla/cql/types"
)

// What each function answers is in tests/script/testdata/expr, which also runs against Cassandra.

func newCompiler() *Compiler {
	place := types.UDTOf("ks", "place", []string{"name", "zip"}, params(types.Text, types.Int))
	columns := []*schema.Column{{Name: "k", Type: types.Int, Role: schema.PartitionKey}}
	for _, c := range []schema.Column{
		{Name: "d", Type: types.Double}, {Name: "i", Type: types.Int}, {Name: "m", Type: types.MapOf(types.Int, types.Text)},
		{Name: "p", Type: place}, {Name: "t", Type: types.Text}, {Name: "ts", Type: types.Timestamp},
		{Name: "v", Type: types.VectorOf(types.Float, 2)}, {Name: "x", Type: types.Decimal},
	} {
		c.ID, c.Role = schema.ColumnID(len(columns)), schema.Regular
		columns = append(columns, &c)
	}
	return &Compiler{Catalog: schema.Empty(), Table: schema.NewTable(schema.Table{Keyspace: "ks", Name: "t", Columns: columns})}
}

func compileTerm(text string, receiver *types.Type) (*Expr, error) {
	term, err := syntax.ParseTerm(text)
	if err != nil {
		return nil, err
	}
	return newCompiler().Term(term, "c", receiver)
}

func compileSelection(c *Compiler, selectors string) (*Selection, error) {
	statement, err := syntax.Parse("SELECT " + selectors + " FROM t")
	if err != nil {
		return nil, err
	}
	query := statement.(*syntax.Select)
	return c.Select(query.Selectors, query.JSON)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestConstantsAndMarkersAllocateNothing(t *testing.T) {
	set := types.SetOf(types.Int)
	env := &Env{Values: [][]byte{set.Join([][]byte{types.EncodeInt(1), types.EncodeInt(2)})}}
	for text, receiver := range map[string]*types.Type{"{2, 1 + 0}": set, "?": set, "(blob)?": types.Blob, "abs(-1)": types.Int} {
		compiled := must(compileTerm(text, receiver))
		if n := testing.AllocsPerRun(10, func() { must(compiled.Eval(env)) }); n != 0 {
			t.Errorf("%s allocates %v times", text, n)
		}
	}
}

func TestUnsetIsNeitherNullNorEmpty(t *testing.T) {
	compiled := must(compileTerm("?", types.Text))
	for _, value := range [][]byte{nil, {}, make([]byte, 0, 1), Unset} {
		env := &Env{Values: [][]byte{value}}
		_, unset, _ := compiled.EvalOrUnset(env)
		_, err := compiled.Eval(env)
		if want := cap(value) == 1 && &value[:1][0] == &unsetMark[0]; unset != want || (err != nil) != want {
			t.Errorf("%#v: unset = %v, err = %v", value, unset, err)
		}
	}
}

func TestGeneratedUUIDs(t *testing.T) {
	env, before := &Env{}, time.Now().UnixMilli()
	now, random := must(compileTerm("now()", types.TimeUUID)), must(compileTerm("uuid()", types.UUID))
	previous := must(now.Eval(env))
	if got := types.TimeUUIDMillis(previous); got < before || got > time.Now().UnixMilli()+1 {
		t.Errorf("now() is at %d ms, and the clock was at %d", got, before)
	}
	for range 1000 {
		next := must(now.Eval(env))
		if id := uuid.UUID(next); types.TimeUUID.Compare(previous, next) >= 0 || id.Version() != 1 || id.Variant() != uuid.RFC4122 {
			t.Fatalf("%x follows %x", next, previous)
		}
		previous = next
	}
	if a, b := must(random.Eval(env)), must(random.Eval(env)); bytes.Equal(a, b) || uuid.UUID(a).Version() != 4 {
		t.Errorf("uuid() gave %x and %x", a, b)
	}
}

func TestClocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // Its clock starts at midnight, and moves only in Sleep.
		time.Sleep(37*time.Hour + 16_000_999*time.Nanosecond)
		for want, call := range map[string]*Expr{
			"2000-01-02T13:00:00.016Z": must(compileTerm("current_timestamp()", types.Timestamp)),
			"2000-01-02":               must(compileTerm("current_date()", types.Date)),
			"13:00:00.016000000":       must(compileTerm("current_time()", types.Time)),
		} {
			if got := call.Type.Format(must(call.Eval(&Env{}))); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}

func TestNestedTermsAreNotComputedInANarrowerType(t *testing.T) {
	for _, receiver := range params(types.Int, types.Bigint, types.Varint, types.Float, types.Double, types.Decimal) {
		for _, text := range []string{"100 * 100 + 1", "1 + 100 * 100", "abs(-10000) + 1", "-(-100 * 100 - 1)", "abs(100 * 100 + 1)", "(5 + 5) * (500 + 500) + 1"} {
			compiled, err := compileTerm(text, receiver)
			if err != nil {
				t.Errorf("%s as %s: %v", text, receiver, err)
			} else if got := (number{receiver.Kind, must(compiled.Eval(&Env{}))}).float64(); got != 10001 {
				t.Errorf("%s as %s is %v", text, receiver, got)
			}
		}
	}
}

// Without a memory of choices, each level would try the one below it against eighty overloads.
func TestDeepExpressionsCompile(t *testing.T) {
	const depth = 20
	sum := must(compileTerm(strings.Repeat("(1 + ", depth)+"1"+strings.Repeat(")", depth), types.Int))
	if value := must(sum.Eval(&Env{})); types.DecodeInt(value) != depth+1 {
		t.Errorf("the sum is %x", value)
	}
	must(compileSelection(newCompiler(), strings.Repeat("mask_null(-", depth/2)+"i"+strings.Repeat(")", depth/2)))
}

func TestResultsAreBounded(t *testing.T) {
	quotes := &Env{Values: [][]byte{bytes.Repeat([]byte{'"'}, 1<<20)}}
	doubling := must(compileTerm(strings.Repeat("to_json(", 20)+"(text)?"+strings.Repeat(")", 20), types.Text))
	if _, err := doubling.Eval(quotes); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("nested to_json: %v", err)
	}
	repeats := strings.Repeat("t, ", 70) + "t"
	for _, selectors := range []string{repeats, "[" + repeats + "]", "JSON " + repeats} {
		_, err := must(compileSelection(newCompiler(), selectors)).AppendRow(nil, &Env{}, quotes.Values)
		if err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%.10s...: %v", selectors, err)
		}
	}
	huge := types.EncodeVarint(new(big.Int).Lsh(big.NewInt(1), 400_000))
	if _, err := must(compileTerm("(varint)? * (varint)?", types.Varint)).Eval(&Env{Values: [][]byte{huge, huge}}); err == nil {
		t.Error("a product grew past the limit of a varint")
	}
	nearOne := &Env{Values: [][]byte{must(types.Decimal.Parse("1." + strings.Repeat("0", 90_000) + "1"))}}
	if _, err := must(compileTerm("log((decimal)?)", types.Decimal)).Eval(nearOne); err == nil {
		t.Error("log took an argument of any length")
	}
	_, err := compileSelection(newCompiler(), "mask_default((vector<vector<float, 8000>, 8000>)null)")
	if err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("a huge mask: %v", err)
	}
}

func TestManyLargeValuesAreBoundedTogether(t *testing.T) {
	const mask = "mask_default((vector<vector<double, 1024>, 1024>)null)" // 8 MiB
	if _, err := compileSelection(newCompiler(), strings.Repeat(mask+", ", 1000)+"k"); !errors.Is(err, errTooMuchComputed) {
		t.Errorf("constants: %v", err)
	}
	env := &Env{Values: [][]byte{make([]byte, 1<<20)}}
	term := must(compileTerm("text_as_blob(?)", types.Blob))
	for range maxComputedBytesInAll >> 20 {
		must(term.Eval(env))
	}
	if _, err := term.Eval(env); !errors.Is(err, errTooMuchComputed) {
		t.Errorf("terms: %v", err)
	}
	// Each row starts afresh.
	selection := must(compileSelection(newCompiler(), "count(text_as_blob(t))"))
	group := selection.NewGroup()
	for range 2 * maxComputedBytesInAll >> 20 {
		must(0, group.Add(env, env.Values))
	}
}

func TestSelectionShapes(t *testing.T) {
	for _, test := range []struct {
		selectors      string
		outputs, folds int
		passThrough    bool
	}{
		{"*", 9, 0, true},
		{"t, k AS key, writetime(t), ttl(m), cast(i AS int)", 5, 0, true},
		{"t, t", 1, 0, false},
		{"JSON k", 1, 0, false},
		{"writetime(m[1])", 2, 0, false},
		{"count(*)", 0, 1, false},
		{"k, max(i) - min(i), max(writetime(i))", 3, 4, false},
		{"sum(i + 1), count(*)", 1, 0, false},
		{"max(t), k, max(t), k", 2, 2, false},
		{"max((int)1), max((int)1), max(i)", 1, 0, false},
	} {
		s := must(compileSelection(newCompiler(), test.selectors))
		if len(s.Outputs) != test.outputs || len(s.Folds()) != test.folds || s.PassThrough() != test.passThrough {
			t.Errorf("%s: outputs %v, folds %v, pass through %v", test.selectors, s.Outputs, s.Folds(), s.PassThrough())
		}
	}
}

func TestInternKeepsEachItemOnce(t *testing.T) {
	var list []int
	var later laterItems[int]
	for i := range 6 * maxSearched {
		if item := i % (3 * maxSearched); later.intern(&list, item) != item {
			t.Fatalf("%d is not in its place: %v", item, list)
		}
	}
}

func TestMergedFoldsEqualAddedRows(t *testing.T) {
	s := must(compileSelection(newCompiler(), "i, count(*), count(i), sum(i) + k, avg(i), min(k), max(i)"))
	value := rapid.OneOf(rapid.Just[[]byte](nil), rapid.Map(rapid.Int32(), types.EncodeInt))
	pages := rapid.SliceOf(rapid.SliceOfN(rapid.SliceOfN(value, len(s.Outputs), len(s.Outputs)), 1, 5))
	added, merged, env := s.NewGroup(), s.NewGroup(), &Env{}
	rapid.Check(t, func(t *rapid.T) {
		for _, page := range pages.Draw(t, "pages") {
			var partials [][]byte
			for _, fold := range s.Folds() {
				var replica eval.Aggregator
				replica.Reset(fold.Kind, types.Int)
				for _, row := range page {
					replica.Add(row[fold.Output])
				}
				partials = append(partials, replica.State())
			}
			must(0, merged.Merge(partials))
			for _, row := range page {
				must(0, added.Add(env, row))
			}
		}
		if a, b := must(added.AppendRow(nil, env)), must(merged.AppendRow(nil, env)); !bytes.Equal(a, b) {
			t.Fatalf("added %x, merged %x", a, b)
		}
	})
}

func TestFloorIsTheLastBoundaryNotAfterTheValue(t *testing.T) {
	floor := floorInstant(types.Timestamp, types.Timestamp)
	rapid.Check(t, func(t *rapid.T) {
		period := types.Period{Months: rapid.Int32Range(0, 14).Draw(t, "months"), Days: rapid.Int32Range(0, 40).Draw(t, "days")}
		if period == (types.Period{}) {
			period.Nanos = int64(100 * time.Hour)
		}
		start := rapid.Int64Range(-1e12, 1e12).Draw(t, "start")
		value := start + rapid.Int64Range(0, 1e11).Draw(t, "elapsed")
		var times int64
		for advance(start, period, times+1) <= value {
			times++
		}
		got := must(floor(nil, [][]byte{types.EncodeBigint(value), types.EncodeDuration(period), types.EncodeBigint(start)}))
		if want := advance(start, period, times); types.DecodeBigint(got) != want {
			t.Fatalf("got %d, want %d", types.DecodeBigint(got), want)
		}
	})
}

func TestDecimalDivisionAgreesWithFractions(t *testing.T) {
	decimal := rapid.Custom(func(t *rapid.T) number {
		d := decimalOf(big.NewInt(rapid.Int64().Filter(func(n int64) bool { return n != 0 }).Draw(t, "digits")), rapid.Int32Range(-30, 30).Draw(t, "exponent"))
		return number{types.KindDecimal, types.EncodeDecimal(d)}
	})
	fraction := func(value []byte) *big.Rat {
		r, _ := new(big.Rat).SetString(types.DecodeDecimal(value).Text('f'))
		return r
	}
	rapid.Check(t, func(t *rapid.T) {
		a, b := decimal.Draw(t, "a"), decimal.Draw(t, "b")
		exact := new(big.Rat).Quo(fraction(a.value), fraction(b.value))
		ratio := new(big.Rat).Quo(fraction(must(decimalArithmetic('/', a, b))), exact)
		if off, _ := ratio.Sub(ratio, big.NewRat(1, 1)).Float64(); off > 1e-30 || off < -1e-30 {
			t.Fatalf("the quotient is off by %g", off)
		}
		times := new(big.Rat).SetInt(new(big.Int).Quo(exact.Num(), exact.Denom()))
		want := new(big.Rat).Sub(fraction(a.value), times.Mul(times, fraction(b.value)))
		if got := fraction(must(decimalArithmetic('%', a, b))); got.Cmp(want) != 0 {
			t.Fatalf("the remainder is %v, want %v", got, want)
		}
	})
}

// sampleRow gives each output a value that has something in every part.
func sampleRow(c *Compiler, outputs []partition.Output) (row [][]byte) {
	documents := map[string]string{"m": `{"1": "a", "2": "b"}`, "p": `{"name": "n", "zip": 1}`, "t": `"text"`, "v": "[1, 2]"}
	for _, output := range outputs {
		column := c.Table.ColumnByID(output.Column)
		t, document := eval.OutputType(output.Kind, column.Type), "7"
		if t.Kind == types.KindList {
			document = "[1, 2]"
		} else if special, ok := documents[column.Name]; ok && output.Kind == partition.Value {
			document = special
		}
		row = append(row, must(t.FromJSON([]byte(document))))
	}
	return row
}

// FuzzSelectors demands that whatever compiles yields a client's error or valid values.
func FuzzSelectors(f *testing.F) {
	for _, seed := range []string{
		"i + d * x / 3 % -k", "m[1..2][1], p.name, writetime(m[1..]), maxwritetime(p.zip)", "JSON [i, 1], {t}, (k, d)",
		"floor(ts + 1mo, 1h), to_date(ts), cast(x AS varint)", "max(i) + count(*), avg(x)", "(map<int, text>){k: t}[7]",
		"mask_inner(t, 1, 1), mask_default(p), to_json(m), token(k)", "similarity_cosine(v, [1, 2]), collection_sum(map_keys(m))",
		"exp(x), round(d), blob_as_varint(text_as_blob(t)), (varint)i, (blob)[i], (int)?",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, selectors string) {
		c := newCompiler()
		s, err := compileSelection(c, selectors)
		var result []byte
		if err == nil {
			env, group := &Env{Values: make([][]byte, len(c.Variables()))}, s.NewGroup()
			if err = group.Add(env, sampleRow(c, s.Outputs)); err == nil {
				result, err = group.AppendRow(nil, env)
			}
		}
		if err != nil {
			if cqlerr.From(err).Code == cqlerr.ServerError {
				t.Fatal(err)
			}
			return
		}
		for _, column := range s.Columns {
			var value []byte
			value, result, _ = types.CutValue(result)
			// A selected collection may hold nulls, which a stored one may not.
			if err := column.Type.Validate(value); err != nil && !strings.Contains(err.Error(), "null") {
				t.Fatalf("%s: %v", column.Name, err)
			}
		}
	})
}

func BenchmarkAppendRow(b *testing.B) {
	for _, selectors := range []string{"t, k, t", "i * 2 + d", "m[1], p.name", "JSON *"} {
		b.Run(selectors, func(b *testing.B) {
			c := newCompiler()
			s := must(compileSelection(c, selectors))
			row, env := sampleRow(c, s.Outputs), &Env{}
			var result []byte
			b.ReportAllocs()
			for b.Loop() {
				result = must(s.AppendRow(result[:0], env, row))
			}
		})
	}
}

func BenchmarkCompileTerm(b *testing.B) {
	for text, receiver := range map[string]*types.Type{"12": types.Int, "{1, 2}": types.SetOf(types.Int), "toTimestamp(now()) - 1h": types.Timestamp} {
		b.Run(text, func(b *testing.B) {
			term, table := must(syntax.ParseTerm(text)), newCompiler().Table
			b.ReportAllocs()
			for b.Loop() {
				must((&Compiler{Table: table}).Term(term, "c", receiver))
			}
		})
	}
}

func BenchmarkCompileWideSelection(b *testing.B) {
	for _, width := range []int{4, 100, 10_000} {
		columns := make([]*schema.Column, width)
		for i := range columns {
			columns[i] = &schema.Column{ID: schema.ColumnID(i), Name: strconv.Itoa(i), Type: types.Int, Role: schema.Regular}
		}
		table := schema.NewTable(schema.Table{Columns: columns})
		b.Run(strconv.Itoa(width), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must((&Compiler{Table: table}).Select(nil, false))
			}
		})
	}
}
