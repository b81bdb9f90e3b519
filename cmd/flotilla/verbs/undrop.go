package verbs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	pb "flotilla/api/flotillav1"
	"flotilla/cql/schema"
)

func newUndrop() *cobra.Command {
	var (
		placement = new(pb.Placement)
		id        uint32
		discard   bool
	)
	cmd := verb(&cobra.Command{
		Use:   "undrop [KEYSPACE | KEYSPACE.TABLE]",
		Short: "Bring back a table that was dropped or truncated within the last day",
		Long: "With no name, list what can come back. With one, bring back its latest drop or truncation: a table with\n" +
			"its rows, types, indexes, views and grants, or all the tables of a dropped keyspace. No rows are copied.",
		Example: "  flotilla undrop\n  flotilla undrop shop.orders\n  flotilla undrop --id 12 --as shop.old_orders",
		Args:    cobra.MaximumNArgs(1),
	}, func(ctx context.Context, c *call) error {
		service := pb.NewBackupServiceClient(c.conn)
		list, err := service.ListDropped(ctx, new(pb.ListDroppedRequest))
		if err != nil {
			return err
		}
		if len(c.args) == 0 && id == 0 {
			if discard || placement.As != "" || placement.Replace {
				return errors.New("name a keyspace or a table, or give --id")
			}
			return c.print(list, func(out io.Writer) { printDropped(out, list.Tables) })
		}
		chosen, err := chooseDropped(list.Tables, strings.Join(c.args, ""), id, discard)
		if err != nil {
			return err
		}
		var ids []uint32
		for _, table := range chosen {
			ids = append(ids, table.Id)
		}
		if discard {
			if _, err := service.Discard(ctx, &pb.DiscardRequest{Ids: ids}); err != nil {
				return err
			}
			return c.say(&pb.ListDroppedResponse{Tables: chosen}, "Discarded the rows of %s for good.", counted(len(ids), "table"))
		}
		response, err := service.Undrop(ctx, &pb.UndropRequest{Ids: ids, Placement: placement})
		if err != nil {
			return err
		}
		return c.print(response.Revival, func(out io.Writer) {
			fmt.Fprintf(out, "Brought back %s.\n", strings.Join(response.Revival.Tables, ", "))
			printLines(out, response.Revival.Notes)
		})
	})
	addPlacementFlags(cmd.Flags(), placement)
	cmd.Flags().Uint32Var(&id, "id", 0, "the table's id in the list, for one that is not the latest of its name")
	cmd.Flags().BoolVar(&discard, "discard", false, "remove the rows for good instead, to free their space now")
	return cmd
}

func printDropped(out io.Writer, tables []*pb.DroppedTable) {
	if len(tables) == 0 {
		fmt.Fprintln(out, "No table was dropped or truncated within the last day.")
		return
	}
	when := func(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339) }
	fmt.Fprintln(out, "ID\tTable\tWhat\tWhen\tKept until")
	for _, t := range tables {
		fmt.Fprintf(out, "%d\t%s.%s\t%s\t%s\t%s\n", t.Id, t.Keyspace, t.Name, t.Reason, when(t.Micros), when(t.KeptUntilMicros))
	}
}

// chooseDropped returns the tables of the latest drop that has the name and the id, either of which may be unset.
func chooseDropped(newestFirst []*pb.DroppedTable, name string, id uint32, orRestoring bool) ([]*pb.DroppedTable, error) {
	matching := slices.DeleteFunc(slices.Clone(newestFirst), func(t *pb.DroppedTable) bool {
		reason := schema.ShelfReason(t.Reason)
		named := name == "" || name == t.Keyspace+"."+t.Name || name == t.Keyspace && reason == schema.KeyspaceDropped
		return !named || id != 0 && id != t.Id || id == 0 && reason == schema.Restoring && !orRestoring
	})
	if len(matching) == 0 {
		return nil, errors.New("no such keyspace or table was dropped or truncated within the last day: `flotilla undrop` lists those that were")
	}
	latest := matching[0].Micros
	return slices.DeleteFunc(matching, func(t *pb.DroppedTable) bool { return t.Micros != latest }), nil
}
