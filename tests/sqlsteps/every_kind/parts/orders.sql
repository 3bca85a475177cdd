-- target=variables
select true as __create_output_table__

-- target=output.shop.orders
select 'Oslo' as city, '2024-01-01' as day, 30 as amount
union all select 'Oslo', '2024-01-01', 12
union all select 'Pune', '2024-01-01', 9
union all select 'Pune', '2024-01-02', 7
union all select 'Pune', '2024-01-02', 2
