package node

import "flotilla/cql/schema"

// IndexIsBuilt implements cluster.Topology.
func (n *Node) IndexIsBuilt(table *schema.Table, index *schema.Index) bool {
	for _, r := range n.replicas.all() {
		if !r.IndexIsBuilt(table, index) {
			return false
		}
	}
	return true
}
