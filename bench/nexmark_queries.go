package main

import (
	"cmp"
	"fmt"
	"strings"
)

// nexmarkQuery reads the steps people, auctions and bids, which split the one topic of events.
type nexmarkQuery struct {
	name  string
	about string
	query string
	flink string // if it differs
	// id names the leading columns that identify a row which can change. Such rows are Redis hashes, and others go to a topic.
	id        []string
	files     bool // the rows go to files instead
	byArrival bool // time is the record's timestamp
}

func (q nexmarkQuery) String() string { return q.name }

const (
	bidsInTime = "FROM auctions a JOIN bids b ON a.id = b.auction WHERE b.ts BETWEEN a.ts AND a.expires"
	bidsByDay  = "WITH dated AS (SELECT *, DATE_FORMAT(ts, 'yyyy-MM-dd') AS bidDay FROM bids) "
	hotItems   = `SELECT c.windowEnd, c.auction, c.n FROM counts c JOIN highest h ON c.n = h.n AND `
	newSellers = `SELECT p.id, p.name, p.windowEnd FROM joined p JOIN selling a ON p.id = a.seller AND `
	euroBids   = `SELECT auction, bidder, 0.908e0 * price AS euros, ts, extra,
		CASE WHEN %[1]s BETWEEN 8 AND 18 THEN 'day' WHEN %[1]s <= 6 OR %[1]s >= 20 THEN 'night' ELSE 'twilight' END AS timeOfDay,
		%[2]s(extra) - %[2]s(REPLACE(extra, 'c', '')) AS letters
		FROM bids WHERE 0.908e0 * price > 1000000 AND 0.908e0 * price < 50000000`
	bidMinute     = "DATE_FORMAT(ts, 'HH:mm')"
	channelReport = "SELECT channel, bidDay, MAX(%s) AS lastMinute, %s FROM dated GROUP BY channel, bidDay"
	auctionReport = `SELECT auction, bidDay, %s, MIN(price) AS lowest, MAX(price) AS highest, AVG(%s) AS mean, SUM(price) AS total
		FROM dated GROUP BY auction, bidDay`
	categoryMeans = "WITH won AS (SELECT a.id, a.category, MAX(b.price) AS price " + bidsInTime + ` GROUP BY a.id, a.category)
		SELECT category, AVG(%s) AS mean FROM won GROUP BY category`
	sellerMeans = "WITH won AS (SELECT a.id, a.seller, a.expires, MAX(b.price) AS price " + bidsInTime + ` GROUP BY a.id, a.seller, a.expires),
		recent AS (SELECT seller, price, ROW_NUMBER() OVER (PARTITION BY seller ORDER BY expires DESC, id DESC) AS place FROM won)
		SELECT seller, AVG(%s) AS mean FROM recent WHERE place <= 10 GROUP BY seller`

	// Flink's mean of whole numbers is a whole number.
	flinkPrice    = "CAST(price AS DOUBLE)"
	flinkWindow   = "window_start, window_end"
	flinkSameSpan = "%[1]s.window_start = %[2]s.window_start AND %[1]s.window_end = %[2]s.window_end"
)

var (
	bidCounts      = byPrice("COUNT(*)", "bidCount")
	distinctCounts = bidCounts + ", " + byPrice("COUNT(DISTINCT bidder)", "bidders") + ", " + byPrice("COUNT(DISTINCT auction)", "auctionCount")
)

// byPrice gives an aggregate over all bids, and over those of each of three levels of price.
func byPrice(aggregate, name string) string {
	return fmt.Sprintf(`%[1]s AS %[2]s, %[1]s FILTER (WHERE price < 10000) AS %[2]sLow,
		%[1]s FILTER (WHERE price >= 10000 AND price < 1000000) AS %[2]sMiddle, %[1]s FILTER (WHERE price >= 1000000) AS %[2]sHigh`, aggregate, name)
}

func flinkTumble(table string) string {
	return "TABLE(TUMBLE(TABLE " + table + ", DESCRIPTOR(ts), INTERVAL '10' SECOND))"
}

var nexmarkQueries = []nexmarkQuery{
	{name: "q0", about: "Every bid", query: "SELECT auction, bidder, price, ts, extra FROM bids"},
	{name: "q1", about: "Prices in euros", query: "SELECT auction, bidder, 0.908e0 * price AS euros, ts, extra FROM bids"},
	{name: "q2", about: "Bids on some auctions", query: "SELECT auction, price FROM bids WHERE auction % 123 = 0"},
	{
		name: "q3", about: "Sellers in three states",
		query: `SELECT p.name, p.city, p.state, a.id FROM auctions a JOIN people p ON a.seller = p.id
			WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')`,
	},
	{
		name: "q4", about: "Mean winning price by category", id: []string{"category"},
		query: fmt.Sprintf(categoryMeans, "price"), flink: fmt.Sprintf(categoryMeans, flinkPrice),
	},
	{
		name: "q5", about: "Auctions with most bids, hopping",
		query: `WITH counts AS (SELECT auction, COUNT(*) AS n, System.Timestamp() AS windowEnd FROM bids GROUP BY auction, HoppingWindow(second, 10, 2)),
			highest AS (SELECT MAX(n) AS n FROM counts GROUP BY System.Timestamp()) ` + hotItems + "DATEDIFF(second, c, h) = 0",
		flink: `WITH counts AS (SELECT auction, COUNT(*) AS n, window_end AS windowEnd, ` + flinkWindow + `
			FROM TABLE(HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)) GROUP BY auction, ` + flinkWindow + `),
			highest AS (SELECT MAX(n) AS n, ` + flinkWindow + " FROM counts GROUP BY " + flinkWindow + ") " + hotItems + fmt.Sprintf(flinkSameSpan, "c", "h"),
	},
	{
		name: "q6", about: "Mean of a seller's last ten sales", id: []string{"seller"},
		query: fmt.Sprintf(sellerMeans, "price"), flink: fmt.Sprintf(sellerMeans, flinkPrice),
	},
	{
		name: "q7", about: "Highest bids, tumbling",
		query: `WITH highest AS (SELECT MAX(price) AS price FROM bids GROUP BY TumblingWindow(second, 10))
			SELECT b.auction, b.bidder, b.price, b.ts, b.extra FROM bids b JOIN highest h ON b.price = h.price AND DATEDIFF(millisecond, b, h) BETWEEN 1 AND 10000`,
		flink: "WITH highest AS (SELECT MAX(price) AS price, window_time FROM " + flinkTumble("bids") + " GROUP BY window_time, " + flinkWindow + `)
			SELECT b.auction, b.bidder, b.price, b.ts, b.extra FROM bids b JOIN highest h
			ON b.price = h.price AND b.ts BETWEEN h.window_time - INTERVAL '9.999' SECOND AND h.window_time`,
	},
	{
		name: "q8", about: "New people who sell",
		query: `WITH joined AS (SELECT id, name, System.Timestamp() AS windowEnd FROM people GROUP BY id, name, TumblingWindow(second, 10)),
			selling AS (SELECT seller FROM auctions GROUP BY seller, TumblingWindow(second, 10)) ` + newSellers + "DATEDIFF(second, p, a) = 0",
		flink: "WITH joined AS (SELECT id, name, window_end AS windowEnd, " + flinkWindow + " FROM " + flinkTumble("people") + " GROUP BY id, name, " + flinkWindow + `),
			selling AS (SELECT seller, ` + flinkWindow + " FROM " + flinkTumble("auctions") + " GROUP BY seller, " + flinkWindow + ") " +
			newSellers + fmt.Sprintf(flinkSameSpan, "p", "a"),
	},
	{
		name: "q9", about: "Winning bids", id: []string{"id"},
		query: `WITH ranked AS (SELECT a.id, a.itemName, a.description, a.initialBid, a.reserve, a.ts AS opened, a.expires, a.seller, a.category, a.extra,
			b.bidder, b.price, b.ts AS placed, b.extra AS bidExtra, ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.ts) AS place ` + bidsInTime + `)
			SELECT id, itemName, description, initialBid, reserve, opened, expires, seller, category, extra, bidder, price, placed, bidExtra FROM ranked WHERE place = 1`,
	},
	{
		name: "q10", about: "Bids to files by minute", files: true,
		query: "SELECT auction, bidder, price, ts, extra FROM bids",
		flink: "SELECT auction, bidder, price, ts, extra, DATE_FORMAT(ts, 'yyyy-MM-dd') AS dt, DATE_FORMAT(ts, 'HH-mm') AS hm FROM bids",
	},
	{
		name: "q11", about: "Bids in each session",
		query: `SELECT bidder, COUNT(*) AS n, MIN(ts) AS sessionStart, System.Timestamp() AS sessionEnd
			FROM bids GROUP BY bidder, SessionWindow(second, 10, 86400) OVER (PARTITION BY bidder)`,
		flink: `SELECT bidder, COUNT(*) AS n, window_start AS sessionStart, window_end AS sessionEnd
			FROM TABLE(SESSION(TABLE bids PARTITION BY bidder, DESCRIPTOR(ts), INTERVAL '10' SECOND)) GROUP BY bidder, ` + flinkWindow,
	},
	{
		name: "q12", about: "Bids by time of arrival", byArrival: true,
		query: "SELECT bidder, COUNT(*) AS n, System.Timestamp() AS windowEnd FROM bids GROUP BY bidder, TumblingWindow(second, 10)",
		flink: "SELECT bidder, COUNT(*) AS n, window_end AS windowEnd FROM " + flinkTumble("bids") + " GROUP BY bidder, " + flinkWindow,
	},
	{
		name: "q13", about: "Join to a file",
		query: "SELECT b.auction, b.bidder, b.price, b.ts, s.label FROM bids b JOIN labels s ON b.auction % 10000 = s.code",
		flink: `SELECT b.auction, b.bidder, b.price, b.ts, s.label FROM (SELECT *, PROCTIME() AS seen FROM bids) b
			JOIN labels FOR SYSTEM_TIME AS OF b.seen AS s ON b.auction % 10000 = s.code`,
	},
	{name: "q14", about: "Calculations", query: fmt.Sprintf(euroBids, "DATEPART(hour, ts)", "LEN"), flink: fmt.Sprintf(euroBids, "HOUR(ts)", "CHAR_LENGTH")},
	{
		name: "q15", about: "Distinct counts by day", id: []string{"bidDay"},
		query: bidsByDay + "SELECT bidDay, " + distinctCounts + " FROM dated GROUP BY bidDay",
	},
	{
		name: "q16", about: "Distinct counts by channel", id: []string{"channel", "bidDay"},
		query: bidsByDay + fmt.Sprintf(channelReport, "CAST("+bidMinute+" AS nvarchar(max))", distinctCounts),
		flink: bidsByDay + fmt.Sprintf(channelReport, bidMinute, distinctCounts),
	},
	{
		name: "q17", about: "Totals by auction", id: []string{"auction", "bidDay"},
		query: bidsByDay + fmt.Sprintf(auctionReport, bidCounts, "price"), flink: bidsByDay + fmt.Sprintf(auctionReport, bidCounts, flinkPrice),
	},
	{
		// Bids share milliseconds, so the price says which is last.
		name: "q18", about: "A bidder's last bid", id: []string{"auction", "bidder"},
		query: `WITH ranked AS (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction, bidder ORDER BY ts DESC, price DESC) AS place FROM bids)
			SELECT auction, bidder, price, channel, url, ts, extra FROM ranked WHERE place = 1`,
	},
	{
		name: "q19", about: "An auction's top ten bids", id: []string{"auction", "place"},
		query: `WITH ranked AS (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, ts, bidder) AS place FROM bids)
			SELECT auction, place, bidder, price, channel, url, ts, extra FROM ranked WHERE place <= 10`,
	},
	{
		name: "q20", about: "Bids with their auction",
		query: `SELECT b.auction, b.bidder, b.price, b.channel, b.url, b.ts AS placed, b.extra AS bidExtra,
			a.itemName, a.description, a.initialBid, a.reserve, a.ts AS opened, a.expires, a.seller, a.category, a.extra
			FROM bids b JOIN auctions a ON b.auction = a.id WHERE a.category = 10`,
	},
	{
		name: "q21", about: "Channel ids by regular expression",
		query: `WITH named AS (SELECT auction, bidder, price, channel,
			CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
			ELSE REGEXP_EXTRACT(url, '[?&]channel_id=([^&]*)', 1) END AS channelId FROM bids)
			SELECT auction, bidder, price, channel, channelId FROM named WHERE channelId IS NOT NULL`,
	},
	{
		name: "q22", about: "Folders of the URL",
		query: `SELECT auction, bidder, price, channel,
			SPLIT_INDEX(url, '/', 3) AS folder1, SPLIT_INDEX(url, '/', 4) AS folder2, SPLIT_INDEX(url, '/', 5) AS folder3 FROM bids`,
	},
}

// tidemarkText is the whole query, with the steps that it reads.
func (q nexmarkQuery) tidemarkText() string {
	events := "events TIMESTAMP BY ts"
	if q.byArrival {
		events = "events"
	}
	steps := fmt.Sprintf(`WITH people AS (SELECT id, name, city, state FROM %[1]s WHERE kind = 'person'),
		auctions AS (SELECT id, itemName, description, initialBid, reserve, ts, CAST(expires AS datetime) AS expires, seller, category, extra
			FROM %[1]s WHERE kind = 'auction'),
		bids AS (SELECT auction, bidder, price, channel, url, ts, extra FROM %[1]s WHERE kind = 'bid')`, events)
	if more, hasSteps := strings.CutPrefix(q.query, "WITH "); hasSteps {
		return steps + ",\n" + more
	}
	return steps + "\n" + q.query
}

func (q nexmarkQuery) flinkText() string { return cmp.Or(q.flink, q.query) }
