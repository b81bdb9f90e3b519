package load

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

const (
	tickDefinition = `(symbol text, trade_date date, trade_time timestamp, price decimal, volume bigint, exchange text,
		PRIMARY KEY ((symbol, trade_date), trade_time)) WITH CLUSTERING ORDER BY (trade_time DESC)`
	tickColumns = " (symbol, trade_date, trade_time, price, volume, exchange) VALUES (?, ?, ?, ?, ?, ?)"

	symbolCount         = 500
	knownTicksPerSymbol = 200
	sliceTicks          = 100
	tickSpacingMillis   = 200
)

var (
	appendedTicks = table{name: "ticks", definition: tickDefinition}
	knownTicks    = table{name: "known_ticks", definition: tickDefinition, rows: symbolCount * knownTicksPerSymbol,
		fill: func(w *worker, n int64) (bool, error) {
			return true, w.insertTick("INSERT INTO known_ticks"+tickColumns, n)
		}}

	tradeDate  = time.Date(2024, time.June, 14, 0, 0, 0, 0, time.UTC)
	openMillis = tradeDate.Add(9*time.Hour + 30*time.Minute).UnixMilli()
	exchanges  = []string{"NASDAQ", "NYSE", "ARCA", "BATS"}
	symbols    = func() (symbols [symbolCount]string) {
		for i := range symbols {
			symbols[i] = fmt.Sprintf("S%03d", i)
		}
		return symbols
	}()
)

type tick struct {
	millis   int64
	price    cents
	volume   int64
	exchange string
}

// nthTick goes round the symbols. Ticks come at uneven times, within a dollar of their symbol's price.
func nthTick(n int64) tick {
	noise := scramble(uint64(n))
	return tick{
		millis:   openMillis + n/symbolCount*tickSpacingMillis + int64(noise&0xFFFF)%tickSpacingMillis,
		price:    cents(5000 + n%symbolCount*50 + int64(noise>>16&0xFFFF)%200),
		volume:   100 * (1 + int64(noise>>32&0xFFFF)%200),
		exchange: exchanges[int(noise>>48)%len(exchanges)],
	}
}

// cents is a decimal from 1.28 to 327.67. The driver's own type would cost the client more than the request.
type cents int16

func (c cents) MarshalCQL(gocql.TypeInfo) ([]byte, error) {
	return []byte{0, 0, 0, 2, byte(c >> 8), byte(c)}, nil
}

func (c *cents) UnmarshalCQL(_ gocql.TypeInfo, value []byte) error {
	if len(value) != 6 || binary.BigEndian.Uint32(value) != 2 {
		return wrongAnswer("the price %x was never written", value)
	}
	*c = cents(binary.BigEndian.Uint16(value[4:]))
	return nil
}

func (w *worker) insertTick(statement string, n int64) error {
	t := nthTick(n)
	return w.query(statement, symbols[n%symbolCount], tradeDate, t.millis, t.price, t.volume, t.exchange).Exec()
}

// checkTicks expects count ticks of one symbol, from the nth back in time.
func checkTicks(query *gocql.Query, n int64, count int) error {
	rows := query.Iter()
	if got := rows.NumRows(); got != count {
		if err := rows.Close(); err != nil {
			return err
		}
		return wrongAnswer("%d ticks came back, not %d", got, count)
	}
	var got tick
	var exchange []byte
	for columns := []any{&got.millis, &got.price, &got.volume, &exchange}; rows.Scan(columns...); n -= symbolCount {
		want := nthTick(n)
		if got.exchange = want.exchange; got != want || string(exchange) != want.exchange {
			got.exchange = string(exchange)
			return errors.Join(wrongAnswer("got the tick %+v, not %+v", got, want), rows.Close())
		}
	}
	return rows.Close()
}

func appendTick(w *worker, n int64) (bool, error) {
	return true, w.insertTick("INSERT INTO ticks"+tickColumns, n)
}

func verifyAppendedTicks(w *worker, table *progress) error {
	const statement = "SELECT trade_time, price, volume, exchange FROM ticks WHERE symbol = ? AND trade_date = ? AND trade_time = ?"
	return sample(w, table, func(n int64) error {
		return checkTicks(w.query(statement, symbols[n%symbolCount], tradeDate, nthTick(n).millis), n, 1)
	})
}

func readNewestTicks(w *worker, _ int64) (bool, error) {
	const statement = "SELECT trade_time, price, volume, exchange FROM known_ticks WHERE symbol = ? AND trade_date = ? LIMIT ?"
	symbol := w.random.Int64N(symbolCount)
	newest := (knownTicksPerSymbol-1)*symbolCount + symbol
	return true, checkTicks(w.query(statement, symbols[symbol], tradeDate, sliceTicks), newest, sliceTicks)
}
