package upgrade

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"flotilla/api/peerpb"
	"flotilla/node/folder"
	"flotilla/storage/run"
	"flotilla/tests/harness"
)

const newerFormat = 200

// A node that took a newer file for a damaged one would replace it, or tell its operator to.
func TestNewerFormatsAreRefusedAndLeftAlone(t *testing.T) {
	node := harness.Start(t, harness.Options{Nodes: 1, Flags: []string{"--raft-log-mib", "1"}}).Nodes[0]
	harness.Exec(t, harness.Connect(t, node.Address), "CREATE KEYSPACE k WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1}")
	node.Prints(`^Flushed`, "flush")
	node.Kill()
	sound := node.Dir
	for _, c := range []struct {
		pattern string
		raise   func(t *testing.T, path string)
	}{
		{"identity", raiseRecord},
		{"metadata", raiseRecord},
		{"raft/log/*.log", raiseLog},
		{"ranges/2.db", raiseManifest},
		{"ranges/2.db", raiseState},
		{"raft/votes.db", raiseCluster},
		{"raft/group-1.db", raiseCluster},
	} {
		node.Dir = t.TempDir()
		check(t, os.CopyFS(node.Dir, os.DirFS(sound)))
		paths, err := filepath.Glob(filepath.Join(node.Dir, c.pattern))
		check(t, err)
		c.raise(t, paths[0])
		before, logged := read(t, paths[0]), len(node.Log())
		node.Launch()
		node.AwaitExit()
		log := node.Log()[logged:]
		if !regexp.MustCompile(fmt.Sprintf(`(?m)^flotilla: .*format %d\b`, newerFormat)).MatchString(log) || strings.Contains(log, "damaged") {
			t.Errorf("for a newer %s the node said:\n%s", c.pattern, log)
		}
		if !bytes.Equal(read(t, paths[0]), before) {
			t.Errorf("a newer %s was changed", c.pattern)
		}
	}
}

func read(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func raiseRecord(t *testing.T, path string) {
	record := read(t, path)
	record[4] = newerFormat
	binary.BigEndian.PutUint32(record, crc32.Checksum(record[4:], castagnoli))
	check(t, os.WriteFile(path, record, 0o600))
}

func raiseLog(t *testing.T, path string) {
	segment := read(t, path)
	segment[4] = newerFormat
	binary.LittleEndian.PutUint32(segment[16:], crc32.Checksum(segment[:16], castagnoli))
	check(t, os.WriteFile(path, segment, 0o600))
}

func raiseManifest(t *testing.T, path string) {
	reseal(t, path, "manifest", func(manifest []byte) []byte {
		return regexp.MustCompile(`"format":\d+`).ReplaceAll(manifest, fmt.Append(nil, `"format":`, newerFormat))
	})
}

func raiseState(t *testing.T, path string) {
	reseal(t, path, "state", func([]byte) []byte {
		state, err := (&peerpb.RangeState{Format: newerFormat}).MarshalVT()
		check(t, err)
		return state
	})
}

// reseal changes a value of a range's file, and its checksum.
func reseal(t *testing.T, path, bucket string, change func([]byte) []byte) {
	db, err := bolt.Open(path, 0o600, nil)
	check(t, err)
	check(t, db.Update(func(tx *bolt.Tx) error {
		key := []byte("v")
		sealed := tx.Bucket([]byte(bucket)).Get(key)
		value := change(sealed[:len(sealed)-4])
		return tx.Bucket([]byte(bucket)).Put(key, binary.BigEndian.AppendUint32(value, run.Checksum(key)^run.Checksum(value)))
	}), db.Close())
}

// raiseCluster is for the files that have no format but the cluster's, and so may then hold anything.
func raiseCluster(t *testing.T, path string) {
	metadata, metadataPath := new(peerpb.Metadata), filepath.Join(path, "..", "..", "metadata")
	check(t, folder.ReadRecord(metadataPath, metadata))
	metadata.Layout.Format = newerFormat
	check(t, folder.WriteRecord(metadataPath, metadata), os.WriteFile(path, bytes.Repeat([]byte("newer"), 9000), 0o600))
}
