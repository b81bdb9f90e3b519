package file

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// Stream is an edition's values, from which Receive builds a file. It leaves out the free pages, which may be half of
// the file. Each value is a record, and keeps the checksums that it is stored with.
//
//	| bucket: 1 | length of the name: 1 | length of the value: 4 | name | value |
type Stream struct {
	records []record
}

const recordHeaderBytes = 6

type record struct {
	bucket []byte
	name   []byte
	bytes  int
	// checked returns the value. It panics as reading a segment does.
	checked func() []byte
}

// Stream lists the values as the file now has them. The edition must be held for as long as the stream is used.
func (e *Edition) Stream() (*Stream, error) {
	contents, err := e.readContents()
	if err != nil {
		return nil, err
	}
	s := new(Stream)
	addSealed := func(bucket, name []byte) { // readContents has checked it
		value := bytes.Clone(e.tx.Bucket(bucket).Get(name))
		s.records = append(s.records, record{bucket, name, len(value), func() []byte { return value }})
	}
	e.lookup.Lock()
	defer e.lookup.Unlock()
	return s, e.file.guard(func() error {
		for segment := range contents.segments() {
			addSealed(descriptorsBucket, segmentName(segment.Name()))
			s.records = append(s.records, record{segmentsBucket, segmentName(segment.Home()), int(segment.Stats.Bytes), func() []byte {
				value := e.SegmentBytes(segment)
				e.ReadAhead(value)
				segment.Verify(e)
				return value
			}})
		}
		for _, p := range contents.Pieces {
			s.records = append(s.records, record{segmentsBucket, p.name(), p.Bytes, func() []byte {
				p.Index(e).Verify()
				return e.PieceBytes(p)
			}})
		}
		addSealed(stateBucket, valueKey)
		addSealed(manifestBucket, valueKey) // last, as no file opens without it
		return nil
	})
}

// Size returns the number of bytes that WriteTo writes.
func (s *Stream) Size() (size int64) {
	for _, r := range s.records {
		size += int64(recordHeaderBytes + len(r.name) + r.bytes)
	}
	return size
}

// WriteTo checks each value just before it writes it, so the file is read only once.
func (s *Stream) WriteTo(w io.Writer) (written int64, err error) {
	defer Recover(&err, debug.SetPanicOnFault(true))
	out := bufio.NewWriter(w)
	for _, r := range s.records {
		value := r.checked()
		bucket := slices.IndexFunc(buckets, func(name []byte) bool { return bytes.Equal(name, r.bucket) })
		header := binary.BigEndian.AppendUint32([]byte{byte(bucket), byte(len(r.name))}, uint32(len(value)))
		for _, part := range [][]byte{header, r.name, value} {
			if _, err := out.Write(part); err != nil {
				return written, err
			}
			written += int64(len(part))
		}
	}
	return written, out.Flush()
}

const (
	// A transaction keeps its values in memory twice.
	receiveCommitBytes = 2 << 20
	// The file is synced as it grows, so that the log's syncs never queue behind gigabytes.
	receiveCommitsPerSync = 8
)

// Receive builds a file from a Stream, and then checks every checksum in it and syncs it. There must be no file at
// path, or an empty one.
func Receive(path string, stream io.Reader) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{
		PageSize: PageBytes, NoSync: true, NoGrowSync: true, NoStatistics: true, InitialMmapSize: mappedBytes,
	})
	if err != nil {
		return err
	}
	in := receiver{stream: stream}
	err = db.Update(createBuckets)
	for commits := 1; err == nil && !in.ended; commits++ {
		if err = db.Update(in.putSome); err == nil && commits%receiveCommitsPerSync == 0 {
			err = db.Sync()
		}
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return verify(path)
}

type receiver struct {
	stream io.Reader
	ended  bool
	// pending has the records of one transaction, which bbolt refers to until it commits.
	pending []byte
}

func (in *receiver) putSome(tx *bolt.Tx) error {
	for in.pending = in.pending[:0]; len(in.pending) < receiveCommitBytes; {
		var header [recordHeaderBytes]byte
		_, err := io.ReadFull(in.stream, header[:])
		if in.ended = errors.Is(err, io.EOF); in.ended {
			return nil
		} else if err != nil {
			return err
		}
		if int(header[0]) >= len(buckets) {
			return fmt.Errorf("the snapshot has values of kind %d, which only a newer Flotilla reads", header[0])
		}
		start, nameBytes := len(in.pending), int(header[1])
		size := nameBytes + int(binary.BigEndian.Uint32(header[2:]))
		in.pending = slices.Grow(in.pending, size)[:start+size]
		if _, err := io.ReadFull(in.stream, in.pending[start:]); err != nil {
			return err
		}
		bucket, name, value := buckets[header[0]], in.pending[start:start+nameBytes], in.pending[start+nameBytes:]
		if bytes.Equal(bucket, segmentsBucket) {
			err = putLarge(tx.Bucket(bucket), name, value)
		} else {
			err = tx.Bucket(bucket).Put(name, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// verify checks every checksum of a file that is not open, and syncs it.
func verify(path string) error {
	f, edition, err := OpenExisting(path)
	if err != nil {
		return err
	}
	stream, err := edition.Stream()
	if err == nil {
		_, err = stream.WriteTo(io.Discard)
	}
	if err == nil {
		err = f.handle.Sync()
	}
	edition.Release()
	return errors.Join(err, f.Close())
}
