package partition

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"testing"

	"flotilla/api/token"
)

var (
	predicates = []Predicate{{Column: 300, Element: []byte{}, Operator: In, Values: [][]byte{nil, {}, {1}}}}
	outputs    = []Output{{TTL, 2}}
	position   = &Position{Key: []byte("k"), Clustering: []byte{0x80}, PartitionDone: true, PartitionRows: 3}

	mutations = []Mutation{
		{
			Table: TableRef{7, 1 << 40}, Token: -2, Key: []byte("k"),
			Changes: []Change{
				{Kind: Insert, Clustering: []byte{0x7F}, Timestamp: 3, ExpiresSeconds: 1 << 33},
				{Kind: Update, Clustering: []byte{1}, Timestamp: 3, Origin: Origin{Earlier: -5, OutlivesSeconds: Never}},
				{Kind: Update, Clustering: []byte{0x80}, Exact: []byte{9}, Timestamp: NoTimestamp, TTLSeconds: 60, Edits: []Edit{
					{SetElement, 4, []byte{}, []byte{}}, {Delete, 5, nil, nil},
				}},
				{Kind: DeleteRange, End: []byte{0x81}, Timestamp: -1},
				{Kind: DeletePartition, Timestamp: -1},
			},
			Check: &Check{[]Condition{{IfPredicates, false, []byte{0x80}, predicates}, {Kind: IfNotExists, Static: true}}, outputs, true, true},
		},
		{Key: []byte("k"), Changes: []Change{{Timestamp: 5, Edits: []Edit{{Set, 1, nil, []byte("v")}}}}},
	}
	reads = []Read{
		{
			Consistency: LocalOne, Table: TableRef{1, 2}, Span: token.Ring, Slices: []Slice{{[]byte{1}, nil}}, Reverse: true,
			Filters: predicates, Distinct: true, Outputs: outputs, Folds: []Fold{{First, 0}}, After: position,
			Limit: 5000, PerPartitionLimit: 1,
		},
		{Key: []byte("k"), Token: 9, Outputs: outputs},
	}
	outcomes = []Outcome{{true, Page{[]byte{0, 0, 0, 0}, 1, position}, TableRef{3, 4}}, {Rejected: true}, {}}
)

// describe prints a value deeply. It keeps null bytes apart from empty ones, but not lists.
func describe(value any) string {
	var tree any
	text, _ := json.Marshal(value)
	_ = json.Unmarshal(text, &tree)
	var prune func(any) any
	prune = func(node any) any {
		switch node := node.(type) {
		case map[string]any:
			for name, child := range node {
				node[name] = prune(child)
			}
		case []any:
			if len(node) == 0 {
				return nil
			}
			for i := range node {
				node[i] = prune(node[i])
			}
		}
		return node
	}
	text, _ = json.Marshal(prune(tree))
	return string(text)
}

func checkCodec[T any](t *testing.T, samples []T, encode func([]byte, *T) []byte, decode func([]byte, *T) ([]byte, error)) {
	var reused, scratch T
	for i := range samples {
		encoded := encode(nil, &samples[i])
		rest, err := decode(append(encoded, 42), &reused)
		if got, want := describe(reused), describe(samples[i]); err != nil || len(rest) != 1 || got != want {
			t.Errorf("got %s, leaving %x: %v\nwant %s", got, rest, err, want)
		}
		for length := range encoded {
			if _, err := decode(encoded[:length], &scratch); !errors.Is(err, ErrCorrupt) {
				t.Errorf("%x, cut short, gives %v", encoded[:length], err)
			}
		}
	}
}

func TestCodecRoundTrips(t *testing.T) {
	checkCodec(t, mutations, AppendMutation, DecodeMutation)
	checkCodec(t, reads, AppendRead, DecodeRead)
	checkCodec(t, outcomes, AppendOutcome, DecodeOutcome)
}

func TestMutationFormatIsAsDrawn(t *testing.T) {
	const want = "0000" + "0000000000000000" + "026b" + "01" + "40" + "00" + "0500000000000000" + "01" + "0001" + "0276" + "00"
	if got := hex.EncodeToString(AppendMutation(nil, &mutations[1])); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestDecodingAgainAllocatesNothing(t *testing.T) {
	var m Mutation
	var r Read
	mutation, read := AppendMutation(nil, &mutations[0]), AppendRead(nil, &reads[0])
	if n := testing.AllocsPerRun(10, func() {
		_, _ = DecodeMutation(mutation, &m)
		_, _ = DecodeRead(read, &r)
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestIdempotent(t *testing.T) {
	for name, m := range map[string]Mutation{
		"no timestamp": {Changes: []Change{{Timestamp: NoTimestamp}}},
		"check":        {Check: &Check{}},
		"counter":      {Changes: []Change{{Edits: []Edit{{Op: Increment}}}}},
		"append":       {Changes: []Change{{Edits: []Edit{{Op: Set}, {Op: Append}}}}},
	} {
		if (&Write{Mutations: []Mutation{mutations[1], m}}).Idempotent() {
			t.Errorf("%s is not idempotent", name)
		}
	}
	if !mutations[1].Idempotent() {
		t.Error("a plain write with a timestamp is idempotent")
	}
}

func checkIfAccepted[T any](t *testing.T, data []byte, encode func([]byte, *T) []byte, decode func([]byte, *T) ([]byte, error)) {
	var value T
	if _, err := decode(data, &value); err == nil {
		checkCodec(t, []T{value}, encode, decode)
	}
}

func FuzzCodec(f *testing.F) {
	f.Add(AppendMutation(nil, &mutations[0]))
	f.Add(AppendRead(nil, &reads[0]))
	f.Add(AppendOutcome(nil, &outcomes[0]))
	f.Fuzz(func(t *testing.T, data []byte) {
		checkIfAccepted(t, data, AppendMutation, DecodeMutation)
		checkIfAccepted(t, data, AppendRead, DecodeRead)
		checkIfAccepted(t, data, AppendOutcome, DecodeOutcome)
	})
}

func BenchmarkMutationRoundTrip(b *testing.B) {
	var buf []byte
	var m Mutation
	for b.Loop() {
		buf = AppendMutation(buf[:0], &mutations[1])
		_, _ = DecodeMutation(buf, &m)
	}
}
