package importer

import (
	"bytes"
	"fmt"
	"testing"

	"flotilla/api/token"
	"flotilla/cql/bulk"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// The tests against a running Cassandra cover version 5 only.
func TestOlderCassandraLendsTheRowsTimeToElements(t *testing.T) {
	set := types.SetOf(types.Int)
	target := schema.NewTable(schema.Table{DefaultTTLSeconds: 500, Columns: []*schema.Column{
		{ID: 0, Name: "k", Type: types.Int, Role: schema.PartitionKey},
		{ID: 1, Name: "s", Type: set, Role: schema.Regular},
		{ID: 2, Name: "v", Type: types.Int, Role: schema.Regular},
	}})
	s := newScanner(new(source), &sourceTable{keyspace: "ks", name: "t", target: target, columns: target.Columns})
	if want := "SELECT k, s, v, writetime(v), ttl(v) FROM ks.t WHERE token(k) > ? AND token(k) <= ?"; s.statement != want {
		t.Errorf("got %s, want %s", s.statement, want)
	}
	one := types.EncodeInt(1)
	for want, values := range map[string][][]byte{
		"marker until 1060; 1 at 77 until 1060; 2 at 77 until 1060": {one, set.Join([][]byte{one}), one, types.EncodeBigint(77), types.EncodeInt(60)},
		"marker until 1500; 1 at 1 until 1500":                      {one, set.Join([][]byte{one}), nil, nil, nil},
		"marker until 1500":                                         {one, nil, nil, nil, nil},
	} {
		var block []byte
		c := newConverter(s, new(tally), bulk.NewPacker(func(packed []byte, _ int) error {
			block = bytes.Clone(packed)
			return nil
		}))
		c.now = 1000
		if err := c.convert(values); err != nil || c.packer.Flush() != nil {
			t.Fatal(err)
		}
		rows := newRowReader(func(yield func([]byte, error) bool) { yield(block, nil) })
		row := rows.next()
		rows.stop()
		got := fmt.Sprint("marker until ", row.markerExpires)
		for _, cell := range row.cells {
			got += fmt.Sprintf("; %d at %d until %d", cell.column, cell.timestamp, cell.expires)
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPiecesCoverTheRing(t *testing.T) {
	end := token.Min
	for i := range pieces {
		span := pieceSpan(i)
		if span.Start != end || span.Empty() {
			t.Fatalf("piece %d is %v, after %d", i, span, end)
		}
		end = span.End
	}
	if end != token.Max {
		t.Errorf("the last piece ends at %d", end)
	}
}
