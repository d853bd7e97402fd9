test_programs += {'campaign': files('../triage/support.c', 'test_campaign.c')}
