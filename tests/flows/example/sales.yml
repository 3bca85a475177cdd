# Downloads a zip, cleans it with a stored word, loads MariaDB and exports the totals.
etlSets:
  default: [extract, load, report]

extract:
  files:
    work/sales.zip:
      source: "{{ vars.site }}/sales.zip"
  words:
    clean_sales:
      args: {archive: work/sales.zip, target: work/sales.tsv}
      var: cleaned

load:
  step1:
    mysqls:
      create:
        execute: CREATE OR REPLACE TABLE sales (region VARCHAR(40), amount DECIMAL(12, 2))
  step2:
    mysqlimports:
      work/sales.tsv:
    mysqls:
      count: {execute: SELECT COUNT(*) FROM sales, skip_column_names: true, var: loaded}
    tests:
      nothing_lost:
        vars: {cleaned: "{{ vars.cleaned }}", loaded: "{{ vars.loaded }}"}
        assertions: [loaded > 0, loaded == cleaned]

report:
  mysqls:
    totals:
      execute: SELECT region, SUM(amount) AS total FROM sales GROUP BY region ORDER BY region
      output: out/totals.tsv
