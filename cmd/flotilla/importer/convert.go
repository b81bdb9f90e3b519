package importer

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"flotilla/api/token"
	"flotilla/cql/bulk"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/cql/types"
)

// unknownTimestamp is for what Cassandra tells no write time of. Any real write or delete overrules it.
const unknownTimestamp partition.Micros = 1

// converter turns the rows of a scan into cells.
type converter struct {
	*scanner
	target *schema.Table
	packer *bulk.Packer
	count  *tally
	// now is the second from which the page's TTLs count.
	now int64

	key, previousKey, clustering []byte
	keyValues                    [][]byte
	cells                        []stampedEdit
	parts, times, ttls           [][]byte
	paths                        []byte
}

type stampedEdit struct {
	bulk.Stamp
	partition.Edit
}

func newConverter(s *scanner, count *tally, packer *bulk.Packer) *converter {
	return &converter{scanner: s, target: s.table.target, packer: packer, count: count}
}

func (c *converter) convert(values [][]byte) (err error) {
	if c.key, err = partition.AppendKey(c.key[:0], c.target, c.valuesOf(schema.PartitionKey, values)); err != nil {
		return err
	}
	if !bytes.Equal(c.key, c.previousKey) {
		c.previousKey = append(c.previousKey[:0], c.key...)
		t := token.Of(c.key)
		c.count.enter(t)
		c.packer.Partition(t, c.key)
		if err := c.gather(schema.Static, values); err != nil {
			return err
		}
		c.packer.Static()
		c.put(nil)
	}
	c.count.mark.Rows++
	clustering := c.valuesOf(schema.Clustering, values)
	if len(clustering) > 0 && clustering[0] == nil {
		return nil // the partition has only static values
	}
	if err := partition.CheckClustering(c.target, clustering); err != nil {
		return err
	}
	if err := c.gather(schema.Regular, values); err != nil {
		return err
	}
	c.clustering = partition.AppendClustering(c.clustering[:0], c.target, clustering)
	c.packer.Row(c.clustering)
	exact := partition.Exact(c.target, clustering)
	if !c.target.IsCounter() {
		c.packer.Mark(c.marker(exact))
	}
	c.put(exact)
	return nil
}

func (c *converter) valuesOf(role schema.ColumnRole, values [][]byte) [][]byte {
	c.keyValues = c.keyValues[:0]
	for _, p := range c.places {
		if p.Role == role {
			c.keyValues = append(c.keyValues, values[p.at])
		}
	}
	return c.keyValues
}

// marker stands in for that of the row's INSERT, which Cassandra does not show. It is as old as the oldest cell and
// lasts as long as the last, so it never keeps a row alive that a delete or time has emptied.
func (c *converter) marker(exact []byte) bulk.Stamp {
	marker, found := bulk.Stamp{Timestamp: unknownTimestamp, Exact: exact}, false
	for _, cell := range c.cells {
		switch {
		case cell.Op == partition.Delete:
		case !found:
			marker.Timestamp, marker.ExpiresSeconds, found = cell.Timestamp, cell.ExpiresSeconds, true
		default:
			marker.Timestamp = min(marker.Timestamp, cell.Timestamp)
			if marker.ExpiresSeconds != 0 && (cell.ExpiresSeconds == 0 || cell.ExpiresSeconds > marker.ExpiresSeconds) {
				marker.ExpiresSeconds = cell.ExpiresSeconds
			}
		}
	}
	if !found {
		c.count.mark.Bare++
		marker.ExpiresSeconds = c.unknownStamp().ExpiresSeconds
	}
	return marker
}

func (c *converter) unknownStamp() bulk.Stamp {
	if ttl := c.target.DefaultTTLSeconds; ttl > 0 {
		return bulk.Stamp{Timestamp: unknownTimestamp, ExpiresSeconds: c.now + int64(ttl)}
	}
	return bulk.Stamp{Timestamp: unknownTimestamp}
}

func (s *scanner) bareRowsGet() string {
	if ttl := s.table.target.DefaultTTLSeconds; ttl > 0 {
		return fmt.Sprintf("They expire after the table's default TTL of %d s, counted from the import.", ttl)
	}
	return "They never expire here."
}

func (c *converter) put(exact []byte) {
	for _, cell := range c.cells {
		cell.Exact = exact
		c.packer.Put(cell.Stamp, cell.Edit)
	}
}

// gather fills cells from the columns that have a role.
func (c *converter) gather(role schema.ColumnRole, values [][]byte) error {
	c.cells, c.paths = c.cells[:0], c.paths[:0]
	newest := c.unknownStamp()
	for _, p := range c.places {
		if p.Role != role || values[p.at] == nil || p.Type.MultiCell() {
			continue
		}
		var stamp bulk.Stamp // a counter needs none
		if p.timed {
			stamp = c.stamp(values[p.at+1], values[p.at+2])
		}
		if len(c.cells) == 0 || stamp.Timestamp > newest.Timestamp {
			newest = stamp
		}
		c.cells = append(c.cells, stampedEdit{stamp, partition.Edit{Op: partition.Set, Column: p.ID, Value: values[p.at]}})
	}
	for _, p := range c.places {
		if p.Role == role && values[p.at] != nil && p.Type.MultiCell() {
			if err := c.gatherElements(p, values[p.at:], newest); err != nil {
				return fmt.Errorf("column %s of the partition %s: %w", p.Name, bulk.Name(c.target, c.key, nil), err)
			}
		}
	}
	return nil
}

func (c *converter) stamp(writeTime, ttl []byte) bulk.Stamp {
	stamp := bulk.Stamp{Timestamp: partition.Micros(types.DecodeBigint(writeTime))}
	if len(ttl) > 0 {
		stamp.ExpiresSeconds = c.now + int64(types.DecodeInt(ttl))
	}
	return stamp
}

var listOfTimes = types.ListOf(types.Bigint)

// gatherElements takes a collection or a user-defined type apart. Each part has untimed unless the place is timed.
func (c *converter) gatherElements(p place, values [][]byte, untimed bulk.Stamp) error {
	if c.parts = p.Type.Split(c.parts[:0], values[0]); p.timed {
		c.times, c.ttls = listOfTimes.Split(c.times[:0], values[1]), listOfTimes.Split(c.ttls[:0], values[2])
	}
	first, oldest := len(c.cells), partition.Micros(0)
	for i, parts := 0, c.parts; len(parts) > 0; i, parts = i+1, parts[1:] {
		cell := stampedEdit{untimed, partition.Edit{Op: partition.SetElement, Column: p.ID, Value: parts[0]}}
		switch start := len(c.paths); p.Type.Kind {
		case types.KindSet:
			cell.Path, cell.Value = parts[0], []byte{}
		case types.KindMap:
			cell.Path, cell.Value, parts = parts[0], parts[1], parts[1:]
		case types.KindList:
			// Between what is prepended and what is appended later, as package storage makes their keys.
			c.paths = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(c.paths, 1<<63), uint32(i))
			cell.Path = c.paths[start:]
		default:
			cell.Path = types.FieldPath(i)
		}
		if cell.Value == nil {
			continue
		}
		if p.timed {
			if i >= len(c.times) || c.times[i] == nil {
				return fmt.Errorf("its part %d came with no write time", i+1)
			}
			if cell.Stamp = c.stamp(c.times[i], nil); i < len(c.ttls) {
				cell.Stamp = c.stamp(c.times[i], c.ttls[i])
			}
		}
		if len(c.cells) == first || cell.Timestamp < oldest {
			oldest = cell.Timestamp
		}
		c.cells = append(c.cells, cell)
	}
	// Cassandra has no older part, so any that an earlier import left here has been overwritten since.
	if len(c.cells) > first && oldest > unknownTimestamp {
		c.cells = append(c.cells, stampedEdit{bulk.Stamp{Timestamp: oldest - 1}, partition.Edit{Op: partition.Delete, Column: p.ID}})
	}
	return nil
}
