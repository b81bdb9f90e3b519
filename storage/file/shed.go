package file

import (
	"encoding/binary"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"flotilla/cql/schema"
	"flotilla/storage/run"
)

// findShed returns the segments that the file has and its manifest does not list.
func findShed(tx *bolt.Tx, contents *Contents) (shed []*run.Segment, err error) {
	listed := map[run.Name]bool{}
	for s := range contents.segments() {
		listed[s.Name()] = true
	}
	err = tx.Bucket(descriptorsBucket).ForEach(func(key, _ []byte) error {
		if len(key) != segmentNameBytes {
			return fmt.Errorf("%w: a segment is named %x", ErrDamaged, key)
		}
		id := run.ID{Table: schema.TableID(binary.BigEndian.Uint32(key)), Number: binary.BigEndian.Uint64(key[4:])}
		if name := (run.Name{Run: id, Number: binary.BigEndian.Uint32(key[12:])}); !listed[name] {
			s, err := readSegment(tx, name)
			shed = append(shed, s)
			return err
		}
		return nil
	})
	return shed, err
}
