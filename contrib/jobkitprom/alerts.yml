# Sample alert rules. Every replica reports the app's stored state, so they take the max or min, never the sum.
# They assume one app for each scrape job; otherwise put the label that names your app in each "by".
groups:
  - name: jobkit
    rules:
      # Failed.
      - alert: JobkitJobFailed
        expr: max by (job, job_name) (jobkit_job_last_failure_timestamp_seconds - jobkit_job_last_success_timestamp_seconds) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job_name }} of {{ $labels.job }} failed, and has not succeeded since."
      - alert: JobkitRunsFailed
        expr: max by (job) (increase(jobkit_runs_total{state="failed"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Runs of {{ $labels.job }} failed in the last 15 minutes."

      # Due, but did not run.
      - alert: JobkitJobOverdue
        expr: max by (job, job_name) (jobkit_job_overdue_seconds) > 60
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job_name }} of {{ $labels.job }} was due {{ $value | humanizeDuration }} ago, and has no run."
      - alert: JobkitTicksMissed
        # After an outage the count rises before the new replicas' first scrape, where increase() cannot see it.
        expr: >-
          max by (job) (increase(jobkit_runs_total{state="missed"}[15m])) > 0
          or max by (job) (jobkit_runs_total{state="missed"})
          > max by (job) (max_over_time(jobkit_runs_total{state="missed"}[1d] offset 15m))
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} missed ticks in the last 15 minutes."
      - alert: JobkitJobBackedUp
        expr: max by (job, job_name) (jobkit_job_open_runs) > 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job_name }} of {{ $labels.job }} has had several open runs for an hour: one may hang."
      - alert: JobkitJobProblem
        expr: max by (job, job_name) (jobkit_job_problem) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.job_name }} of {{ $labels.job }} needs attention: the console or JobInfo.Problem says why."
      - alert: JobkitLeaderBehind
        expr: max by (job) (jobkit_lag_seconds) > 30
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "The leader of {{ $labels.job }} is {{ $value | humanizeDuration }} behind the ticks."
      - alert: JobkitNoLeader
        expr: max by (job) (jobkit_has_leader) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.job }} has no leader, so nothing is scheduled."

      # The rules above are blind.
      - alert: JobkitRedisUnreadable
        expr: max by (job) (jobkit_up) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No replica of {{ $labels.job }} can read Redis."
      - alert: JobkitGone
        expr: max by (job) (max_over_time(jobkit_up[1d])) unless max by (job) (jobkit_up)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No replica of {{ $labels.job }} is scraped any more."
