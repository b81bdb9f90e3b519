package verbs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	pb "flotilla/api/flotillav1"
	"flotilla/cmd/flotilla/archive"
	"flotilla/cql/schema"
	"flotilla/cql/shelf"
)

// The node spreads one table's blocks over the ranges. This only keeps many small tables from waiting in line.
const tablesAtOnce = 4

type restore struct {
	*call
	backup *archive.Backup
	plan   *pb.RestorePlan
	tables []*archive.Table
}

func newRestore() *cobra.Command {
	var onlyCheck bool
	plan := &pb.RestorePlan{Placement: new(pb.Placement)}
	cmd := verb(&cobra.Command{
		Use:   "restore DIR [KEYSPACE | KEYSPACE.TABLE]...",
		Short: "Bring a backup, or some of its tables, into a cluster of any size",
		Long: "Check a backup, load its rows out of sight, and then show all its tables and roles in one step.\n" +
			"A restore that fails or is killed has changed nothing, and can be run again. With names it brings\n" +
			"only those keyspaces and tables, and no roles.",
		Example: "  flotilla restore backups/monday\n  flotilla restore backups/monday shop.orders --as shop.orders_monday",
		Args:    cobra.MinimumNArgs(1),
	}, func(ctx context.Context, c *call) error {
		r := &restore{call: c, plan: plan}
		summary, err := r.check(ctx)
		if err != nil {
			return err
		}
		if onlyCheck {
			return c.say(summary, "The backup is sound: %s.", summary)
		}
		revival, err := r.run(ctx)
		if err != nil {
			return err
		}
		summary.Roles, summary.Notes = len(revival.Roles), revival.Notes
		return c.print(summary, func(out io.Writer) {
			fmt.Fprintf(out, "Restored %s.\n", summary)
			printLines(out, summary.Notes)
		})
	})
	addPlacementFlags(cmd.Flags(), plan.Placement)
	cmd.Flags().BoolVar(&plan.NoRoles, "no-roles", false, "leave out the roles")
	cmd.Flags().BoolVar(&onlyCheck, "check", false, "only check the backup, which needs no cluster")
	return cmd
}

func addPlacementFlags(flags *pflag.FlagSet, placement *pb.Placement) {
	flags.StringVar(&placement.As, "as", "", "another name for the one keyspace or table, as KEYSPACE or KEYSPACE.TABLE")
	flags.BoolVar(&placement.Replace, "replace", false, "displace tables that hold rows, which can be undropped for a day")
}

// check reads every file that the restore needs.
func (r *restore) check(ctx context.Context) (_ *backupSummary, err error) {
	if r.backup, err = archive.Open(r.args[0]); err != nil {
		return nil, err
	}
	r.plan.Catalog, r.plan.Names = r.backup.Catalog, r.args[1:]
	source := schema.Empty()
	if err := json.Unmarshal(r.plan.Catalog, source); err != nil {
		return nil, err
	}
	if source, err = shelf.Select(source, r.plan.Names, !r.plan.NoRoles); err != nil {
		return nil, fmt.Errorf("in the backup, %w", err)
	}
	r.tables = slices.DeleteFunc(slices.Clone(r.backup.Tables), func(t *archive.Table) bool {
		return source.TableByID(schema.TableID(t.ID)) == nil
	})
	err = r.eachTable(ctx, "Checking the backup", func(ctx context.Context, table *archive.Table, count func(piece []byte)) error {
		return r.backup.Read(ctx, table, func(piece []byte) error {
			count(piece)
			return nil
		})
	})
	return summarize(r.backup.Manifest, r.tables, len(source.Roles())), err
}

func (r *restore) run(ctx context.Context) (*pb.Revival, error) {
	service := pb.NewBackupServiceClient(r.conn)
	begun, err := service.BeginRestore(ctx, &pb.BeginRestoreRequest{Plan: r.plan})
	if err != nil {
		return nil, err
	}
	err = r.eachTable(ctx, "Loading rows", func(ctx context.Context, table *archive.Table, count func(piece []byte)) error {
		stream, err := service.Load(ctx)
		if err != nil {
			return err
		}
		err = r.backup.Read(ctx, table, func(piece []byte) error {
			count(piece)
			return stream.Send(&pb.LoadRequest{TableId: begun.TableIds[table.ID], Data: piece})
		})
		if err == nil || errors.Is(err, io.EOF) { // the node has ended the stream, and its answer says why
			_, err = stream.CloseAndRecv()
		}
		return err
	})
	var finished *pb.FinishRestoreResponse
	if err == nil {
		finished, err = service.FinishRestore(ctx, &pb.FinishRestoreRequest{Plan: r.plan, TableIds: begun.TableIds})
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), queryTimeout)
		defer cancel()
		// If this fails too, the next restore discards the rows.
		_, _ = service.Discard(ctx, &pb.DiscardRequest{Ids: slices.Collect(maps.Values(begun.TableIds))})
	}
	return finished.GetRevival(), err
}

// eachTable works on the tables that have a file, and shows the bytes that work counts.
func (r *restore) eachTable(ctx context.Context, step string,
	work func(ctx context.Context, table *archive.Table, count func(piece []byte)) error,
) error {
	var mu sync.Mutex
	shown, sofar := r.progress(), &pb.Progress{Step: step, Total: summarize(r.backup.Manifest, r.tables, 0).Bytes, Bytes: true}
	count := func(piece []byte) {
		mu.Lock()
		defer mu.Unlock()
		sofar.Done += int64(len(piece))
		shown.show(sofar)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(tablesAtOnce)
	for _, table := range r.tables {
		if table.Bytes > 0 {
			group.Go(func() error { return work(ctx, table, count) })
		}
	}
	return group.Wait()
}
