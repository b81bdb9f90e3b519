package cluster

import (
	"context"

	"flotilla/api/token"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
)

// Captures reads whole tables, with every write that was acknowledged before the call. The callbacks run one at a
// time, and an error from one ends the call.
type Captures interface {
	// Capture fixes every range at a point of its log such that no logged batch is in only some. begin then
	// chooses the tables, whose cells and delete markers go to emit.
	Capture(ctx context.Context, begin func(Moment) ([]*schema.Table, error), emit func(Block) error) error
	// Export emits the live cells of one table's span, in order.
	Export(ctx context.Context, table *schema.Table, span token.Span, emit func(Block) error) error
}

// Moment describes a capture.
type Moment struct {
	Catalog *schema.Catalog
	Time    partition.Micros
	Ranges  int
}

// Block is some rows, as package bulk packs them. One with no Data marks the end of a range.
type Block struct {
	Table schema.TableID
	Data  []byte
	Rows  int64
}
