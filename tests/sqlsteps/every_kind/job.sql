-- owner: finance
-- config: easy_sql.func_file_path = helpers.py
-- prepare-sql: select 1

-- include=parts/orders.sql

-- target=variables
select 5 as smallest, '${who:nobody}' as author

-- target=list_variables
select distinct city as cities from shop.orders order by 1

-- target=template.scaled
#{column} * #{by} -- in cents

-- target=temp.kept
select * from shop.orders where amount >= ${smallest};

-- target=temp.kept
select city, day, @{scaled(column=amount, by=100)} as cents from kept

-- target=cache.totals
select city, day, cast(sum(cents) as int) as cents from kept group by city, day

-- target=broadcast.lands
select 'Oslo' as city, 'Norway' as land union all select 'Pune', 'India'

-- target=log.totals
select count(*) as groups_found from totals

-- target=check.nothing_lost
select sum(cents) as actual, 5800 as expected from totals

-- target=check.check_not_null_column_in_table(${__step__}, totals, city)

-- target=func.count_into(${__backend__}, ${__context__}, kept, kept_rows)

-- target=output.mart.about
select '${author}' as author, '${joined(${cities})}' as cities, ${kept_rows} as kept_rows

-- target=action.second_line, if=equal(${smallest}, 5)
insert into mart.about select '100%; :x', 'none', 0;
insert into mart.about select 'last', 'none', 1

-- target=action.never, if=bool()
drop table mart.about

-- target=variables
select '' as __partition__day

-- target=hive.mart.sales
select totals.day as day, lands.land as land, totals.cents as cents
from totals join lands on totals.city = lands.city

-- target=variables
select '${get_last_partition(mart.sales)}' as __partition__day

-- target=output.mart.sales
select 'Peru' as land, 1 as cents
