package node

import (
	"flotilla/api/flotillav1"
	"flotilla/cql/schema"
)

// IndexIsBuilt implements cluster.Topology.
func (n *Node) IndexIsBuilt(table *schema.Table, index *schema.Index) bool {
	for _, r := range n.replicas.all() {
		if stats, err := r.IndexStats(table, index); err == nil && !stats.Built { // a replica that has failed serves no reads
			return false
		}
	}
	return true
}

// indexStats sums what the replicas here store for each of a table's indexes.
func (n *Node) indexStats(table *schema.Table) (sums []*flotillav1.TableStats) {
	for _, index := range table.Indexes {
		sum := &flotillav1.TableStats{Keyspace: table.Keyspace, Table: table.Name, Index: index.Name}
		for _, r := range n.replicas.all() {
			stats, _ := r.IndexStats(table, index) // a replica that has failed counts as empty
			sum.Runs += stats.Runs
			sum.LargestRunBytes = max(sum.LargestRunBytes, stats.LargestRunBytes)
			sum.StoredBytes += stats.StoredBytes
		}
		sums = append(sums, sum)
	}
	return sums
}
