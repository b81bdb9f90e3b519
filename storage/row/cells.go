package row

import "flotilla/cql/schema"

// Cells returns the row's cells, live and dead, in place order. They are valid until the merger is next used.
func (m *Merger) Cells() []Cell { return m.cells }

// Column reverses ColumnSlot.
func (s Slot) Column() schema.ColumnID { return schema.ColumnID(s - firstColumnSlot) }
