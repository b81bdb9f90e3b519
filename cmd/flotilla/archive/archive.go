// Package archive writes and reads the folder that is a backup. What its blocks and its catalog mean is the
// nodes' business.
//
// Format 1:
//
//	manifest.json   the Manifest
//	N.rows          the blocks of the table whose id is N, as package bulk draws them, if it has any
//	SHA256SUMS      the others' checksums, as sha256sum prints them. It is written last
package archive

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	format       = 1
	manifestName = "manifest.json"
	sumsName     = "SHA256SUMS"
	// Below gRPC's limit, as each piece that is read becomes a message.
	pieceBytes = 1 << 20
)

// Manifest describes a backup.
type Manifest struct {
	Format   int       `json:"format"`
	Cluster  string    `json:"cluster"`
	Captured time.Time `json:"captured"`
	Tables   []*Table  `json:"tables"`
	// Catalog holds the schema and the roles.
	Catalog json.RawMessage `json:"catalog,omitempty"`
}

// Table describes one table's rows.
type Table struct {
	ID    uint32 `json:"id"`
	Name  string `json:"name"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
}

func (t *Table) fileName() string { return fmt.Sprint(t.ID, ".rows") }

// Backup is a folder whose manifest is sound.
type Backup struct {
	Manifest
	dir  string
	sums map[string]string
}

// Open reads and checks a backup's manifest.
func Open(dir string) (*Backup, error) {
	b := &Backup{dir: dir, sums: map[string]string{}}
	if _, err := os.ReadDir(dir); err != nil {
		return nil, err
	}
	sums, err := os.ReadFile(filepath.Join(dir, sumsName))
	if err != nil {
		return nil, b.explain(sumsName, err)
	}
	for line := range strings.Lines(string(sums)) {
		if fields := strings.Fields(line); len(fields) == 2 {
			b.sums[fields[1]] = fields[0]
		}
	}
	var manifest bytes.Buffer
	if err := b.read(context.Background(), manifestName, func(piece []byte) error {
		_, err := manifest.Write(piece)
		return err
	}); err != nil {
		return nil, err
	}
	// The format is filled in even if a later one gives other fields other types.
	err = json.Unmarshal(manifest.Bytes(), &b.Manifest)
	if b.Format > format {
		return nil, fmt.Errorf("the backup in %s has format %d, which only a newer Flotilla reads", dir, b.Format)
	}
	if err != nil {
		return nil, b.explain(manifestName, err)
	}
	return b, nil
}

// Read lends a table's bytes to use, piece by piece. They are sound only if it returns nil.
func (b *Backup) Read(ctx context.Context, table *Table, use func(piece []byte) error) error {
	if table.Bytes == 0 {
		return nil
	}
	return b.read(ctx, table.fileName(), use)
}

func (b *Backup) read(ctx context.Context, name string, use func(piece []byte) error) error {
	if b.sums[name] == "" {
		return fmt.Errorf("the backup in %s is damaged: %s does not list %s", b.dir, sumsName, name)
	}
	file, err := os.Open(filepath.Join(b.dir, name))
	if err != nil {
		return b.explain(name, err)
	}
	defer file.Close()
	sum, piece := sha256.New(), make([]byte, pieceBytes)
	for ctx.Err() == nil {
		n, err := file.Read(piece)
		if errors.Is(err, io.EOF) {
			if hex.EncodeToString(sum.Sum(nil)) != b.sums[name] {
				return fmt.Errorf("the backup in %s is damaged: %s does not match its checksum", b.dir, name)
			}
			return nil
		} else if err != nil {
			return b.explain(name, err)
		}
		sum.Write(piece[:n])
		if err := use(piece[:n]); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (b *Backup) explain(name string, cause error) error {
	if errors.Is(cause, fs.ErrNotExist) {
		return fmt.Errorf("%s holds no complete backup: %s is missing", b.dir, name)
	}
	return fmt.Errorf("cannot read %s of the backup in %s: %w", name, b.dir, cause)
}
