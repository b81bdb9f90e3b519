package verbs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	pb "flotilla/api/flotillav1"
	"flotilla/cmd/flotilla/archive"
	"flotilla/cql/schema"
	"flotilla/cql/shelf"
)

func newBackup() *cobra.Command {
	request := new(pb.BackupRequest)
	cmd := verb(&cobra.Command{
		Use:   "backup DIR [KEYSPACE | KEYSPACE.TABLE]...",
		Short: "Copy the whole cluster's schema, roles and rows into a folder",
		Long: "Copy the cluster's schema, roles and rows into a new folder on this machine, while it goes on serving.\n" +
			"The backup has every write that was acknowledged before it began, and no half of a logged batch.\n" +
			"With names it has only those keyspaces and tables, and no roles.",
		Example: "  flotilla backup backups/monday\n  flotilla backup backups/orders shop.orders",
		Args:    cobra.MinimumNArgs(1),
	}, func(ctx context.Context, c *call) error {
		w, err := archive.Create(c.args[0])
		if err != nil {
			return err
		}
		request.Names = c.args[1:]
		roles, err := receiveBackup(ctx, c, request, w)
		if err == nil {
			err = w.Finish()
		}
		if err != nil {
			w.Abandon()
			return err
		}
		summary := summarize(w.Manifest, w.Tables, roles)
		return c.say(summary, "Backed up %s to %s.", summary, c.args[0])
	})
	cmd.Flags().BoolVar(&request.NoRoles, "no-roles", false, "leave out the roles and the hashes of their passwords")
	return cmd
}

func receiveBackup(ctx context.Context, c *call, request *pb.BackupRequest, w *archive.Writer) (roles int, err error) {
	stream, err := pb.NewBackupServiceClient(c.conn).Backup(ctx, request)
	if err != nil {
		return 0, err
	}
	shown := c.progress()
	shown.show(&pb.Progress{Step: "Capturing the ranges"})
	first, err := stream.Recv()
	if err != nil {
		return 0, err
	}
	header, catalog, tables := first.Header, schema.Empty(), map[uint32]*archive.Table{}
	if err := json.Unmarshal(header.GetCatalog(), catalog); err != nil {
		return 0, err
	}
	w.Cluster, w.Captured, w.Catalog = header.ClusterName, time.UnixMicro(header.CapturedMicros).UTC(), header.Catalog
	for _, table := range shelf.Stored(catalog) {
		entry := &archive.Table{ID: uint32(table.ID), Name: table.String()}
		w.Tables, tables[entry.ID] = append(w.Tables, entry), entry
	}
	ranges := &pb.Progress{Step: "Copying ranges", Total: int64(header.Ranges)}
	for {
		response, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF) && ranges.Done == ranges.Total:
			return len(catalog.Roles()), nil
		case err != nil:
			return 0, fmt.Errorf("the backup failed, and must be taken again: %w", c.explain(err))
		case response.RangeDone:
			ranges.Done++
		default:
			if err := w.Add(tables[response.TableId], response.Block, response.Rows); err != nil {
				return 0, err
			}
		}
		shown.show(ranges)
	}
}

// backupSummary is what backup and restore print. It has no catalog, so that no hash reaches a log.
type backupSummary struct {
	Cluster  string           `json:"cluster"`
	Captured time.Time        `json:"captured"`
	Tables   []*archive.Table `json:"tables"`
	Roles    int              `json:"roles"`
	Rows     int64            `json:"rows"`
	Bytes    int64            `json:"bytes"`
	Notes    []string         `json:"notes,omitempty"`
}

func summarize(manifest archive.Manifest, tables []*archive.Table, roles int) *backupSummary {
	s := &backupSummary{Cluster: manifest.Cluster, Captured: manifest.Captured, Tables: append([]*archive.Table{}, tables...), Roles: roles}
	for _, table := range tables {
		s.Rows, s.Bytes = s.Rows+table.Rows, s.Bytes+table.Bytes
	}
	return s
}

func (s *backupSummary) String() string {
	return fmt.Sprintf("%s, %s and %s (%s, as of %s)", counted(len(s.Tables), "table"), counted(s.Rows, "row"),
		counted(s.Roles, "role"), formatBytes(s.Bytes), s.Captured.Format(time.RFC3339))
}
