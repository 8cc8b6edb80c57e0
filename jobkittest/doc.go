// Package jobkittest helps to test jobs, with no Redis.
//
// [Call] runs one handler with the shard, params and cursor that a test chooses.
// [Start] runs replicas of the real engine in the test's process, and [Cluster.Crash] kills one.
//
// Both work in real time, and in the fake time of [testing/synctest], where a week need not be waited for:
//
//	synctest.Test(t, func(t *testing.T) {
//		mux := jobkit.NewMux()
//		mux.Handle("report", report, jobkit.Cron("0 3 * * *"))
//		jobkittest.Start(t, jobkit.Config{Mux: mux, Heartbeat: 10 * time.Minute}, "a", "b", "c")
//		time.Sleep(7 * 24 * time.Hour)
//		// report has run seven times, each at 03:00 exactly.
//	})
package jobkittest
