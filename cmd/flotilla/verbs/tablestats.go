package verbs

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	pb "flotilla/api/flotillav1"
)

func newTableStats() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tablestats [KEYSPACE[.TABLE]...]",
		Aliases: []string{"cfstats"},
		Short:   "Show what each table holds on one node",
		Long:    "Show what each table holds on one node. An SSTable here is a sorted run inside a range's file.",
	}
	size := addSizeFlag(cmd.Flags())
	ignore := cmd.Flags().BoolP("ignore", "i", false, "show all but the named ones")
	format := cmd.Flags().StringP("format", "F", "", "json, which is the same as --json")
	return query(cmd, func(ctx context.Context, c *call) error {
		if *format != "" && *format != "json" {
			return fmt.Errorf("--format takes json, not %q", *format)
		}
		c.json = c.json || *format == "json"
		stats, err := c.admin.TableStats(ctx, &pb.TableStatsRequest{Names: c.args, Ignore: *ignore})
		if err != nil {
			return err
		}
		return c.print(stats, func(out io.Writer) {
			const rule = "----------------"
			fmt.Fprintf(out, "Total number of tables: %d\n", len(stats.Tables))
			for i, table := range stats.Tables {
				if i == 0 || table.Keyspace != stats.Tables[i-1].Keyspace {
					fmt.Fprintf(out, "%s\nKeyspace: %s\n", rule, table.Keyspace)
				}
				printTable(out, table, size)
			}
			fmt.Fprintln(out, rule)
		})
	})
}

func printTable(out io.Writer, table *pb.TableStats, size func(int64) string) {
	line := func(name string, value any) { fmt.Fprintf(out, tab+tab+"%s: %v\n", name, value) }
	if table.Index != "" {
		line("Table (index)", table.Table+"."+table.Index)
	} else {
		line("Table", table.Table)
	}
	line("SSTable count", table.Runs)
	line("Max SSTable size", formatBytes(table.LargestRunBytes))
	line("Space used (live)", size(table.StoredBytes))
	line("Space used (total)", size(table.StoredBytes))
	line("Number of partitions (estimate)", table.Partitions)
	line("Memtable data size", size(table.BufferBytes))
	line("Compacted partition mean bytes", (table.StoredBytes+table.BufferBytes)/max(table.Partitions, 1))
	fmt.Fprintln(out)
}

func newCompactionStats() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "compactionstats",
		Short: "Show the merges that are due or under way on one node",
		Args:  cobra.NoArgs,
	}
	size := addSizeFlag(cmd.Flags())
	return query(cmd, func(ctx context.Context, c *call) error {
		stats, err := c.admin.CompactionStats(ctx, &pb.CompactionStatsRequest{})
		if err != nil {
			return err
		}
		return c.print(stats, func(out io.Writer) { printMerges(out, stats, size) })
	})
}

func printMerges(out io.Writer, stats *pb.CompactionStatsResponse, size func(int64) string) {
	fmt.Fprintf(out, "concurrent compactors\t1\npending tasks\t%d\ncompactions completed\t%d\n", len(stats.Merges), stats.CompletedSteps)
	var running strings.Builder
	for _, m := range stats.Merges {
		if m.Running {
			fmt.Fprintf(&running, "range-%d\t%s\t%s\t%s\t%s\t%s\tbytes\t%.2f%%\n", m.Range, m.Kind, m.Keyspace, m.Table,
				size(m.DoneBytes), size(m.TotalBytes), 100*float64(m.DoneBytes)/float64(max(m.TotalBytes, 1)))
		}
	}
	if running.Len() > 0 {
		fmt.Fprintf(out, "\nid\tcompaction type\tkeyspace\ttable\tcompleted\ttotal\tunit\tprogress\n%s", &running)
	}
}
