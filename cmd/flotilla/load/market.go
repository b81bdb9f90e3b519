package load

import gocql "github.com/apache/cassandra-gocql-driver/v2"

// A market feed: ticks stream in and update each minute's bar, while charts read the tables that they are written to.
const (
	historyTicksPerSymbol = 40
	windowTicks           = 20
	barsPerSymbol         = 30
)

var (
	market = table{
		name: "feed", definition: tickDefinition,
		companions: []string{`CREATE TABLE IF NOT EXISTS bars (symbol text, minute int, price decimal, volume bigint,
			PRIMARY KEY (symbol, minute)) WITH CLUSTERING ORDER BY (minute DESC)`},
		rows: symbolCount * historyTicksPerSymbol, fill: fillMarket,
	}
	marketWorkload = Workload{
		Name: "market", About: "70% new ticks and 10% bar updates; 20% reads of the newest ticks, a time window or 30 bars",
		table: market, consistency: gocql.Quorum, operation: mix(
			share{70, feedTick}, share{10, updateBar}, share{10, readTicker}, share{5, readWindow}, share{5, readBars}),
	}
)

func fillMarket(w *worker, n int64) (bool, error) {
	if err := w.insertTick("INSERT INTO feed"+tickColumns, n); err != nil {
		return true, err
	}
	return true, updateBar(w, n)
}

func feedTick(w *worker, n int64) error {
	return w.insertTick("INSERT INTO feed"+tickColumns, n+symbolCount*historyTicksPerSymbol)
}

func updateBar(w *worker, n int64) error {
	n %= symbolCount * barsPerSymbol
	t := nthTick(n)
	return w.query("UPDATE bars SET price = ?, volume = ? WHERE symbol = ? AND minute = ?", t.price, t.volume, symbols[n%symbolCount], n/symbolCount).Exec()
}

// readTicker cannot know which ticks are the newest, but a tick's time says what it must hold.
func readTicker(w *worker, _ int64) error {
	const statement, count = "SELECT trade_time, price FROM feed WHERE symbol = ? AND trade_date = ? LIMIT ?", 10
	var got tick
	symbol := w.random.Int64N(symbolCount)
	return expectRows(w.query(statement, symbols[symbol], tradeDate, count), count, []any{&got.millis, &got.price}, func(int) error {
		if want := nthTick((got.millis-openMillis)/tickSpacingMillis*symbolCount + symbol); got.millis != want.millis || got.price != want.price {
			return wrongAnswer("got the tick %+v, not %+v", got, want)
		}
		return nil
	})
}

func readWindow(w *worker, _ int64) error {
	const statement = `SELECT trade_time, price, volume, exchange FROM feed
		WHERE symbol = ? AND trade_date = ? AND trade_time >= ? AND trade_time < ?`
	symbol, first := w.random.Int64N(symbolCount), w.random.Int64N(historyTicksPerSymbol-windowTicks)
	from := openMillis + first*tickSpacingMillis
	query := w.query(statement, symbols[symbol], tradeDate, from, from+windowTicks*tickSpacingMillis)
	return checkTicks(query, (first+windowTicks-1)*symbolCount+symbol, windowTicks)
}

func readBars(w *worker, _ int64) error {
	var got tick
	symbol := w.random.Int64N(symbolCount)
	query := w.query("SELECT price, volume FROM bars WHERE symbol = ?", symbols[symbol])
	return expectRows(query, barsPerSymbol, []any{&got.price, &got.volume}, func(i int) error {
		if want := nthTick(int64(barsPerSymbol-1-i)*symbolCount + symbol); got.price != want.price || got.volume != want.volume {
			return wrongAnswer("got the bar %+v, not %+v", got, want)
		}
		return nil
	})
}
