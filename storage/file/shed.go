package file

import (
	"encoding/binary"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"flotilla/cql/schema"
	"flotilla/storage/run"
)

// findShed returns the segments that the file has and its manifest does not list, with only their names set.
func findShed(tx *bolt.Tx, contents *Contents) (shed []*run.Segment, err error) {
	type name struct {
		run    run.ID
		number uint32
	}
	listed := map[name]bool{}
	for s := range contents.segments() {
		listed[name{s.Run, s.Number}] = true
	}
	err = tx.Bucket(descriptorsBucket).ForEach(func(key, _ []byte) error {
		if len(key) != segmentNameBytes {
			return fmt.Errorf("%w: a segment is named %x", ErrDamaged, key)
		}
		id := run.ID{Table: schema.TableID(binary.BigEndian.Uint32(key)), Number: binary.BigEndian.Uint64(key[4:])}
		if number := binary.BigEndian.Uint32(key[12:]); !listed[name{id, number}] {
			shed = append(shed, &run.Segment{Run: id, Number: number})
		}
		return nil
	})
	return shed, err
}
