package node

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"flotilla/api/flotillav1"
	"flotilla/api/token"
	"flotilla/cql/cqlerr"
	"flotilla/cql/partition"
	"flotilla/cql/schema"
)

func (s adminService) TableStats(_ context.Context, request *flotillav1.TableStatsRequest) (*flotillav1.TableStatsResponse, error) {
	catalog, response := s.node.Schema(), new(flotillav1.TableStatsResponse)
	for _, name := range request.Names {
		parts := strings.SplitN(name, ".", 2)
		if err := checkNames(catalog, parts[0], parts[1:]...); err != nil && !request.Ignore {
			return nil, err
		}
	}
	for _, keyspace := range catalog.Keyspaces() {
		for _, table := range keyspace.Tables() {
			named := slices.Contains(request.Names, keyspace.Name) || slices.Contains(request.Names, table.String())
			if len(request.Names) == 0 || named != request.Ignore {
				response.Tables = append(response.Tables, s.node.tableStats(table, table.ID))
				response.Tables = append(response.Tables, s.node.indexStats(table)...)
			}
		}
	}
	return response, nil
}

// tableStats sums what the replicas here store for a table under one id.
func (n *Node) tableStats(table *schema.Table, id schema.TableID) *flotillav1.TableStats {
	sum := &flotillav1.TableStats{Keyspace: table.Keyspace, Table: table.Name}
	for _, r := range n.replicas.all() {
		stats := r.TableStats(id)
		sum.Runs += stats.Runs
		sum.LargestRunBytes = max(sum.LargestRunBytes, stats.LargestRunBytes)
		sum.StoredBytes += stats.StoredBytes
		sum.BufferBytes += stats.BufferBytes
		sum.Partitions += stats.Partitions
	}
	return sum
}

func (s adminService) CompactionStats(context.Context, *flotillav1.CompactionStatsRequest) (*flotillav1.CompactionStatsResponse, error) {
	response := &flotillav1.CompactionStatsResponse{CompletedSteps: int64(s.node.store.Stats().MergeSteps.Count)}
	for id, r := range s.node.replicas.all() {
		running, due := r.Background()
		for i, m := range slices.Concat(running, due) {
			merge := &flotillav1.Merge{Range: uint64(id), Kind: m.Kind, Keyspace: "-", Table: "-", Running: i < len(running), DoneBytes: m.DoneBytes, TotalBytes: m.TotalBytes}
			if table := s.node.Schema().TableByID(m.Table); table != nil {
				merge.Keyspace, merge.Table = table.Keyspace, table.Name
			}
			response.Merges = append(response.Merges, merge)
		}
	}
	slices.SortStableFunc(response.Merges, func(a, b *flotillav1.Merge) int { return cmp.Compare(a.Range, b.Range) })
	return response, nil
}

func (s adminService) Endpoints(ctx context.Context, request *flotillav1.EndpointsRequest) (*flotillav1.EndpointsResponse, error) {
	catalog := s.node.Schema()
	if err := checkNames(catalog, request.Keyspace, request.Table); err != nil {
		return nil, err
	}
	key, err := parseKey(catalog.Table(request.Keyspace, request.Table), request.Key)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, cqlerr.From(err).Message)
	}
	ring, err := s.Ranges(ctx, nil)
	response := &flotillav1.EndpointsResponse{Token: int64(token.Of(key))}
	for _, r := range ring.GetRanges() {
		if r.StartToken < response.Token && response.Token <= r.EndToken {
			response.Range = r
		}
	}
	return response, err
}

// parseKey reads a partition key as nodetool takes it.
func parseKey(table *schema.Table, text string) ([]byte, error) {
	parts := []string{text}
	if len(table.PartitionKey) > 1 {
		const hiddenColon = "\xff" // in no valid text
		parts = strings.Split(strings.ReplaceAll(text, `\:`, hiddenColon), ":")
		for i := range parts {
			parts[i] = strings.ReplaceAll(parts[i], hiddenColon, ":")
		}
	}
	if len(parts) != len(table.PartitionKey) {
		return nil, cqlerr.Invalidf(`the partition key of %s has %d parts, and %q has %d: put colons between them, and write \: for a colon within one`,
			table, len(table.PartitionKey), text, len(parts))
	}
	values := make([][]byte, len(parts))
	for i, column := range table.PartitionKey {
		var err error
		if values[i], err = column.Type.Parse(parts[i]); err != nil {
			return nil, err
		}
	}
	return partition.AppendKey(nil, table, values)
}
