template:
  bootstrap: 5

reference:
  - title: Bins
    contents: [calibration_bins, bins_quantile, assign_bins, summary.calibration_bins]
  - title: Beyond bins
    contents:
      - calibration_curve
      - calibration_metrics
      - summary.calibration_metrics
      - calibration_test
      - calibration_sensitivity
      - calibration_compare
      - calibration_verdict
      - calibration_benefit
      - calibration_quantiles
      - summary.calibration_quantiles
      - calibration_segments
  - title: Plan, validate, pool and report
    contents: [calibration_size, calibration_validate, calibration_pool, calibration_report]
  - title: Plots
    contents:
      - autoplot.calibration_bins
      - autoplot.calibration_curve
      - autoplot.calibration_cumulative
      - autoplot.calibration_metrics
      - autolayer.calibration_metrics
      - geom_calibration
  - title: Repair and tune
    contents: [recalibrate, predict.calibins_recalibration, adjust_prevalence, as_yardstick_metric]
  - title: Rules and definitions
    contents: [calibins-input, calibins-results, calibins-statistics, calibins-databases, calibins-package]

articles:
  - title: Guides
    navbar: ~
    contents: [tutorial, bins, study, designs, survival, outcomes, repair, deployed, databases]
  - title: Look-up
    navbar: Look-up
    contents: [equivalents, figures]
