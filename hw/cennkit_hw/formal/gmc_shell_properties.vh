// Included in gmc_shell. Every input is free, once a reset has been seen.
reg f_reset_seen = 1'b0;
reg f_was_running, f_was_reset;
reg [`GMC_CONTROL_BITS-1:0] f_controls;

always @(posedge clk_i) begin
  if (reset) f_reset_seen <= 1'b1;
  f_was_running <= running_o;
  f_was_reset <= reset;
  f_controls <= controls_o;
end

always @*
  if (f_reset_seen) begin
    phases_never_overlap : assert (!(sampling_o && running_o));
    if ((running_o || f_was_running) && !f_was_reset)
      codes_hold_during_a_run : assert (controls_o == f_controls);
  end
