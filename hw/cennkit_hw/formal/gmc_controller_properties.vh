// Included in gmc_controller. Every input is free, and so is all that the RAMs return.
// With the deframer's properties, these show that a frame with a bad CRC moves no pin.
localparam [`GMC_PINS-1:0] F_LOW = `GMC_ACTIVE_LOW;
wire [`GMC_DRIVEN-1:0] f_asserted = pins_o ^ F_LOW[`GMC_DRIVEN-1:0];

reg f_reset_seen = 1'b0;
reg [1:0] f_awake = 2'b00;  // a reset reaches the pins in two cycles
reg f_answering;  // from an intact frame until its reply has gone
reg [`GMC_DRIVEN-1:0] f_pins;

always @(posedge clk_i) begin
  if (!rst_ni) f_reset_seen <= 1'b1;
  f_awake <= {f_awake[0], f_reset_seen} & {2{rst_ni}};
  if (!rst_ni || state_q == LISTEN) f_answering <= rst_ni && intact;
  f_pins <= pins_o;
end

always @* begin
  if (f_awake[0])
    sample_and_run_never_overlap :
    assert (!(f_asserted[`GMC_PIN_SAMPLE] && f_asserted[`GMC_PIN_RUN]));
  if (f_awake[1] && !f_answering) only_an_intact_frame_moves_a_pin : assert (pins_o == f_pins);
  if (f_reset_seen) begin
    if (executing) the_sequencer_works_for_a_frame : assert (state_q == EXECUTE);
    if (state_q == CHECK || state_q == EXECUTE) that_frame_was_intact : assert (f_answering);
  end else begin
    nothing_wakes_before_a_reset : assert (f_awake == 2'b00);
  end
end
