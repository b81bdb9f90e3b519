package file

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"

	bolt "go.etcd.io/bbolt"

	"flotilla/cql/partition"
	"flotilla/cql/schema"
	"flotilla/storage/run"
)

// The file, format 1. A sealed value ends with the checksum of its name and itself.
//
//	manifest     v     sealed JSON: the format, the clock, each table's runs, and the pieces of vector indexes
//	state        v     sealed: the owner's state
//	descriptors  name  sealed: | descriptor | first key | last key |
//	segments     name  a bucket whose one value, v, is the segment or the piece
//
//	name: | table: 4 | run: 8 | segment: 4 |
//
// bbolt rewrites a whole leaf to change one value in it, so each large value has a bucket to itself. A segment that
// the manifest does not list has been shed. One that has inherited its bytes has their name in its descriptor.
const format = 1

var (
	manifestBucket    = []byte("manifest")
	stateBucket       = []byte("state")
	descriptorsBucket = []byte("descriptors")
	segmentsBucket    = []byte("segments")
	valueKey          = []byte("v")

	// A Stream numbers them in this order.
	buckets = [][]byte{manifestBucket, stateBucket, descriptorsBucket, segmentsBucket}
)

type manifest struct {
	Format int              `json:"format"`
	Clock  partition.Micros `json:"clock"`
	// Runs are newest first within a table.
	Runs []manifestRun `json:"runs"`

	DroppedColumns map[schema.TableID][]schema.ColumnID `json:"dropped_columns,omitempty"`
	Pieces         []PieceDescriptor                    `json:"pieces,omitempty"`
}

type manifestRun struct {
	Table        schema.TableID `json:"table"`
	Number       uint64         `json:"number"`
	FirstSegment uint32         `json:"first_segment"`
	Segments     uint32         `json:"segments"`
	Floor        []byte         `json:"floor,omitempty"`
	Dropped      bool           `json:"dropped,omitempty"`
}

// descriptor is stored field by field, big-endian.
type descriptor struct {
	Layout        run.Layout
	Stats         run.Stats
	Inherited     run.Name
	FirstKeyBytes uint32
}

const segmentNameBytes = 16

func segmentName(n run.Name) []byte {
	name := binary.BigEndian.AppendUint32(make([]byte, 0, segmentNameBytes), uint32(n.Run.Table))
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(name, n.Run.Number), n.Number)
}

func putSealed(bucket *bolt.Bucket, name, value []byte) error {
	sealed := append(make([]byte, 0, len(value)+4), value...)
	return bucket.Put(name, binary.BigEndian.AppendUint32(sealed, run.Checksum(name)^run.Checksum(value)))
}

// getSealed returns a copy of a value.
func getSealed(tx *bolt.Tx, bucketName, name []byte) ([]byte, error) {
	var sealed []byte
	if bucket := tx.Bucket(bucketName); bucket != nil {
		sealed = bucket.Get(name)
	}
	end := len(sealed) - 4
	if end < 0 || binary.BigEndian.Uint32(sealed[end:]) != run.Checksum(name)^run.Checksum(sealed[:end]) {
		return nil, fmt.Errorf("%w: the value %x in %q is missing or fails its checksum", ErrDamaged, name, bucketName)
	}
	return bytes.Clone(sealed[:end]), nil
}

func createBuckets(tx *bolt.Tx) error {
	for _, name := range buckets {
		if _, err := tx.CreateBucket(name); err != nil {
			return err
		}
	}
	return nil
}

func initialize(tx *bolt.Tx) error {
	if err := createBuckets(tx); err != nil {
		return err
	}
	return writeChange(tx, &Change{Checkpoint: true}, &Contents{})
}

func writeChange(tx *bolt.Tx, change *Change, contents *Contents) error {
	descriptors, segments := tx.Bucket(descriptorsBucket), tx.Bucket(segmentsBucket)
	inherited := map[run.Name]bool{}
	for _, s := range change.Added {
		inherited[s.Inherited] = true
	}
	for _, s := range change.Removed {
		err := descriptors.Delete(segmentName(s.Name()))
		if err == nil && !inherited[s.Home()] {
			err = segments.DeleteBucket(segmentName(s.Home()))
		}
		if err != nil {
			return fmt.Errorf("%w: segment %v: %w", ErrDamaged, s.Name(), err)
		}
	}
	for _, s := range change.Added {
		if err := writeSegment(descriptors, segments, s); err != nil {
			return err
		}
	}
	if err := changePieces(segments, change, contents); err != nil {
		return err
	}
	if change.Checkpoint {
		if err := putSealed(tx.Bucket(stateBucket), valueKey, contents.State); err != nil {
			return err
		}
	}
	m := manifest{Format: format, Clock: contents.Clock, DroppedColumns: map[schema.TableID][]schema.ColumnID{}}
	for table, tree := range contents.Trees {
		if len(tree.DroppedColumns) > 0 {
			m.DroppedColumns[table] = tree.DroppedColumns
		}
		for _, r := range tree.Runs {
			m.Runs = append(m.Runs, manifestRun{table, r.ID.Number, r.Segments[0].Number, uint32(len(r.Segments)), r.Floor, tree.Dropped})
		}
	}
	for _, p := range contents.Pieces {
		m.Pieces = append(m.Pieces, p.PieceDescriptor)
	}
	encoded, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return putSealed(tx.Bucket(manifestBucket), valueKey, encoded)
}

func writeSegment(descriptors, segments *bolt.Bucket, s run.Built) error {
	name := segmentName(s.Name())
	encoded, err := binary.Append(nil, binary.BigEndian, &descriptor{s.Layout, s.Stats, s.Inherited, uint32(len(s.First))})
	if err == nil && s.Home() == s.Name() {
		err = putLarge(segments, name, s.Bytes)
	}
	if err != nil {
		return err
	}
	return putSealed(descriptors, name, append(append(encoded, s.First...), s.Last...))
}

func putLarge(segments *bolt.Bucket, name, value []byte) error {
	bucket, err := segments.CreateBucket(name)
	if err != nil {
		return err
	}
	return bucket.Put(valueKey, value)
}

func readContents(tx *bolt.Tx) (Contents, error) {
	encoded, err := getSealed(tx, manifestBucket, valueKey)
	if err != nil {
		return Contents{}, err
	}
	var m manifest
	if err := json.Unmarshal(encoded, &m); err != nil {
		return Contents{}, fmt.Errorf("read the manifest: %w", err)
	}
	if m.Format != format {
		return Contents{}, fmt.Errorf("the file has format %d and this version reads format %d: run a newer one", m.Format, format)
	}
	if tx.Bucket(descriptorsBucket) == nil || tx.Bucket(segmentsBucket) == nil {
		return Contents{}, fmt.Errorf("%w: a bucket is missing", ErrDamaged)
	}
	contents := Contents{Clock: m.Clock, Trees: map[schema.TableID]Tree{}}
	for _, listed := range m.Runs {
		id := run.ID{Table: listed.Table, Number: listed.Number}
		segments := make([]*run.Segment, listed.Segments)
		for i := range segments {
			if segments[i], err = readSegment(tx, run.Name{Run: id, Number: listed.FirstSegment + uint32(i)}); err != nil {
				return Contents{}, err
			}
		}
		runs := append(contents.Trees[id.Table].Runs, run.New(id, segments, listed.Floor))
		contents.Trees[id.Table] = Tree{Runs: runs, Dropped: listed.Dropped, DroppedColumns: m.DroppedColumns[id.Table]}
	}
	for _, listed := range m.Pieces {
		contents.Pieces = append(contents.Pieces, &Piece{PieceDescriptor: listed})
	}
	if contents.Shed, err = findShed(tx, &contents); err != nil {
		return Contents{}, err
	}
	contents.State, err = getSealed(tx, stateBucket, valueKey)
	return contents, err
}

func readSegment(tx *bolt.Tx, name run.Name) (*run.Segment, error) {
	encoded, err := getSealed(tx, descriptorsBucket, segmentName(name))
	if err != nil {
		return nil, err
	}
	var d descriptor
	n, err := binary.Decode(encoded, binary.BigEndian, &d)
	if err != nil {
		return nil, err
	}
	keys := encoded[n:]
	return &run.Segment{
		Run: name.Run, Number: name.Number, Inherited: d.Inherited, Layout: d.Layout, Stats: d.Stats,
		First: keys[:d.FirstKeyBytes], Last: keys[d.FirstKeyBytes:],
	}, nil
}
