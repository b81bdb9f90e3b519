package bulk

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

var table = schema.NewTable(schema.Table{Keyspace: "ks", Name: "t", Columns: []*schema.Column{
	{ID: 0, Name: "k", Type: types.Int, Role: schema.PartitionKey},
	{ID: 1, Name: "c", Type: types.Decimal, Role: schema.Clustering},
	{ID: 2, Name: "v", Type: types.Text, Role: schema.Regular},
	{ID: 3, Name: "m", Type: types.MapOf(types.Int, types.Int), Role: schema.Regular},
	{ID: 4, Name: "u", Type: types.UDTOf("ks", "u", []string{"a"}, []*types.Type{types.Int}), Role: schema.Static},
}})

func sample(t testing.TB) (block []byte) {
	p := NewPacker(func(packed []byte, _ int) error {
		block = bytes.Clone(packed)
		return nil
	})
	one := types.EncodeInt(1)
	p.Partition(token.Of(one), one)
	p.Row(partition.AppendClustering(nil, table, [][]byte{{0, 0, 0, 0, 5}}))
	p.Mark(Stamp{Timestamp: 10})
	p.Put(Stamp{Timestamp: 10}, partition.Edit{Op: partition.Set, Column: 2, Value: []byte("x")})
	p.Put(Stamp{Timestamp: 10}, partition.Edit{Op: partition.SetElement, Column: 3, Path: one, Value: one})
	p.Static()
	p.Put(Stamp{Timestamp: 11, ExpiresSeconds: 99}, partition.Edit{Op: partition.SetElement, Column: 4, Path: types.FieldPath(0), Value: one})
	if err := p.Flush(); err != nil {
		t.Fatal(err)
	}
	return block
}

func TestCheckRefusesWhatNoPackerMakes(t *testing.T) {
	for want, spoil := range map[string]func(*partition.Mutation){
		"":                              func(*partition.Mutation) {},
		"a partition key does not suit": func(m *partition.Mutation) { m.Token++ },
		"in the partition k = 1: column v: A text value is not valid": func(m *partition.Mutation) { m.Changes[0].Edits[0].Value = []byte{0xFF} },
		"column m: Expected 4 bytes":                                  func(m *partition.Mutation) { m.Changes[0].Edits[1].Path = []byte{1} },
		"column v: it is malformed":                                   func(m *partition.Mutation) { m.Changes[0].Edits[0].Op = partition.Increment },
		"column u: it is malformed":                                   func(m *partition.Mutation) { m.Changes[1].Edits[0].Path = types.FieldPath(1) },
		"no regular column with the id 4":                             func(m *partition.Mutation) { m.Changes[0].Edits[0].Column = 4 },
		"k = 1: it is malformed":                                      func(m *partition.Mutation) { m.Changes[0].Clustering = nil },
	} {
		mutations, err := new(Unpacker).Unpack(sample(t))
		if err != nil {
			t.Fatal(err)
		}
		spoil(&mutations[0])
		if err := (&Checker{Table: table}).Check(&mutations[0]); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDamagedBlockIsRefused(t *testing.T) {
	block := sample(t)
	for length := 1; length < len(block); length++ {
		if _, err := ReadBlock(bytes.NewReader(block[:length]), nil); err == nil || errors.Is(err, io.EOF) {
			t.Errorf("the first %d bytes: %v", length, err)
		}
	}
	block[len(block)/2] ^= 1
	if _, err := new(Unpacker).Unpack(block); err == nil {
		t.Error("a changed bit went unnoticed")
	}
}

// FuzzCheck wants no panic, whatever a block holds.
func FuzzCheck(f *testing.F) {
	unpacker := new(Unpacker)
	if _, err := unpacker.Unpack(sample(f)); err != nil {
		f.Fatal(err)
	}
	f.Add(unpacker.plain)
	f.Fuzz(func(_ *testing.T, encoded []byte) {
		m := new(partition.Mutation)
		if _, err := partition.DecodeMutation(encoded, m); err == nil {
			m.Token = token.Of(m.Key)
			_ = (&Checker{Table: table}).Check(m)
		}
	})
}
